#include "operators/split/split_layer.hpp"

#include <algorithm>

#include "device/stream.hpp"

namespace gs::gpu {

SplitLayer::SplitLayer(const Launch& launch, const Experts& experts, std::span<const size_t> hot,
                       const gs_experts* cpu, gs_device* cpu_device)
    : device_(*launch.device()),
      experts_(experts),
      cpu_(cpu),
      inputs_(launch.input_count()),
      input_list_(inputs_.size()),
      node_{.struct_size = sizeof(gs_node),
            .inputs = input_list_.data(),
            .input_count = input_list_.size(),
            .name = "",
            .domain = "gearshift",
            .op = "BlockMoE",
            .index = launch.index()} {
  for (const size_t input : {ops::BlockMoe::kUp, ops::BlockMoe::kDown}) {
    inputs_[input] = launch.input(input);
    input_list_[input] = &inputs_[input];
  }
  MakeSlots(hot.size());
  OnDevice([&](const Launch& on_stream) {
    for (size_t slot = 0; slot < hot.size(); ++slot) {
      Pack(on_stream, hot[slot], slot);
      slots_[slot] = static_cast<int32_t>(hot[slot]);
    }
    Publish(on_stream, slots_);
  });

  gs_expert_layer* cold = nullptr;
  Check(cpu_->open_layer(cpu_device, launch.get(), &cold));
  cold_.reset(cold, cpu_->close_layer);
  for (size_t expert = 0; expert < expert_count(); ++expert) {
    if (std::ranges::count(hot, expert) == 0) Check(cpu_->hold(cold, expert));
  }
}

size_t SplitLayer::expert_bytes() const {
  return experts_.MatrixOf(ops::BlockMoe::kUp).PackedBytes() +
         experts_.MatrixOf(ops::BlockMoe::kDown).PackedBytes();
}

void SplitLayer::MakeSlots(size_t count) {
  const auto room_for = [&](size_t input) {
    return RoundUp(count * experts_.MatrixOf(input).PackedBytes(), GS_BLOCK_ALIGNMENT);
  };
  const size_t up_bytes = room_for(ops::BlockMoe::kUp);
  const size_t weight_bytes = up_bytes + room_for(ops::BlockMoe::kDown);
  const size_t table_bytes = expert_count() * sizeof(int32_t);
  Gpu& gpu = device_.gpu;
  std::shared_ptr<void> block(gpu.Allocate(weight_bytes + table_bytes, device_.memory_limit_bytes),
                              [&gpu](void* handle) { gpu.Release(handle); });
  const Experts::Held held{{block.get(), 0}, {block.get(), up_bytes}, {block.get(), weight_bytes}};
  OnDevice([&](const Launch& launch) { QueueFill(launch, held.slots, table_bytes, UINT8_MAX); });
  slots_.assign(count, -1);
  block_ = std::move(block);
  hot_ = held;
}

void SplitLayer::Put(size_t expert, size_t slot) {
  if (slots_[slot] >= 0) {
    Check(cpu_->hold(cold_.get(), slots_[slot]));
    slots_[slot] = -1;
    OnDevice([&](const Launch& launch) { Publish(launch, slots_); });
  }
  std::vector<int32_t> slots = slots_;
  slots[slot] = static_cast<int32_t>(expert);
  OnDevice([&](const Launch& launch) {
    Pack(launch, expert, slot);
    Publish(launch, slots);
  });
  slots_ = std::move(slots);
  cpu_->drop(cold_.get(), expert);
}

template <typename Work>
void SplitLayer::OnDevice(const Work& work) {
  gs_stream stream(device_);
  const gs_launch launch{
      .struct_size = sizeof(gs_launch), .node = &node_, .device = &device_, .stream = &stream};
  work(Launch(&launch));
  Check(stream.Synchronize());
}

void SplitLayer::Pack(const Launch& launch, size_t expert, size_t slot) const {
  for (const size_t input : {ops::BlockMoe::kUp, ops::BlockMoe::kDown}) {
    const TiledMatrix& matrix = experts_.MatrixOf(input);
    const gs_memory first = input == ops::BlockMoe::kUp ? hot_.up : hot_.down;
    matrix.Pack(launch, input, expert, 1, Advanced(first, slot * matrix.PackedBytes()));
  }
}

// The router's table goes the other way, from an expert to its slot.
void SplitLayer::Publish(const Launch& launch, std::span<const int32_t> slots) const {
  std::vector<int32_t> table(expert_count(), -1);
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    if (slots[slot] >= 0) table[slots[slot]] = static_cast<int32_t>(slot);
  }
  UploadNow(launch, std::as_bytes(std::span(table)), hot_.slots);
}

}  // namespace gs::gpu
