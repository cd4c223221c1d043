#include "operators/split/split_layers.hpp"

#include "device/stream.hpp"
#include "operators/split/hottest.hpp"

namespace gs::gpu {
namespace {

std::string OptionOf(const gs_device& device, std::string_view name) {
  return std::string(FindOption(OptionView(device.options).get(), name));
}

std::shared_ptr<gs_device> OpenCpu(const gs_device& beside) {
  const auto backend = beside.host.Acquire<gs_backend>("backend.cpu", "1", GS_BACKEND_ID);
  gs_device* cpu = nullptr;
  Check(backend->open(backend.self, OptionView(beside.options).get(), &cpu));
  return {cpu, backend->close};
}

}  // namespace

SplitLayers& SplitLayers::Of(gs_device* device) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (!device->split_layers) device->split_layers = std::make_shared<SplitLayers>(*device);
  return *device->split_layers;
}

size_t SplitLayers::HotCountOf(gs_device* device) {
  return NumberFromText<size_t>(OptionOf(*device, "device_experts")).value_or(SIZE_MAX);
}

SplitLayers::SplitLayers(gs_device& device)
    : device_(device),
      store_(OptionOf(device, "load_store")),
      ranked_(RankExperts(device.host, store_, OptionOf(device, "load_label"))),
      cpu_experts_(device.host.Acquire<gs_experts>("experts.cpu", "1", GS_EXPERTS_ID).table),
      cpu_(OpenCpu(device)) {}

void SplitLayers::Add(const Launch& launch, const Experts& experts) {
  const std::lock_guard lock(mutex_);
  Require(layers_.size() < ranked_.size(), store_, " has the load of ", ranked_.size(),
          " MoE layers, and the model has more");
  const std::span<const size_t> ranked = ranked_[layers_.size()];
  Require(ranked.size() == experts.count(), store_, " has the load of ", ranked.size(),
          " experts in this layer, and the model has ", experts.count());
  const size_t hot_count = HotCountOf(&device_);

  SplitLayer layer{.cpu = cpu_experts_};
  Upload(launch, experts, ranked.first(hot_count), layer);
  gs_expert_layer* cold = nullptr;
  Check(cpu_experts_->open_layer(cpu_.get(), launch.get(), &cold));
  layer.cold.reset(cold, cpu_experts_->close_layer);
  for (const size_t expert : ranked.subspan(hot_count)) Check(cpu_experts_->hold(cold, expert));
  layers_.emplace(launch.index(), std::move(layer));
}

void SplitLayers::Upload(const Launch& attaching, const Experts& experts,
                         std::span<const size_t> hot, SplitLayer& layer) const {
  using Input = ops::BlockMoe::Input;
  const auto room_for = [&](size_t input) {
    return RoundUp(hot.size() * experts.MatrixOf(input).PackedBytes(), GS_BLOCK_ALIGNMENT);
  };
  std::vector<int32_t> slots(experts.count(), -1);
  const size_t weight_bytes = room_for(Input::kUp) + room_for(Input::kDown);
  Gpu& gpu = device_.gpu;
  layer.block.reset(
      gpu.Allocate(weight_bytes + std::span(slots).size_bytes(), device_.memory_limit_bytes),
      [&gpu](void* handle) { gpu.Release(handle); });
  void* block = layer.block.get();
  layer.hot = {{block, 0}, {block, room_for(Input::kUp)}, {block, weight_bytes}};

  gs_stream stream(device_);
  const gs_launch on_stream{.struct_size = sizeof(gs_launch),
                            .node = attaching.get(),
                            .device = &device_,
                            .stream = &stream};
  const Launch launch(&on_stream);
  for (size_t slot = 0; slot < hot.size(); ++slot) {
    slots[hot[slot]] = static_cast<int32_t>(slot);
    for (const size_t input : {Input::kUp, Input::kDown}) {
      const TiledMatrix& matrix = experts.MatrixOf(input);
      const gs_memory first = input == Input::kUp ? layer.hot.up : layer.hot.down;
      matrix.Pack(launch, input, hot[slot], 1, Advanced(first, slot * matrix.PackedBytes()));
    }
  }
  UploadNow(launch, std::as_bytes(std::span(slots)), layer.hot.slots);
  Check(stream.Synchronize());
}

const SplitLayer& SplitLayers::Find(size_t node_index) const {
  const std::lock_guard lock(mutex_);
  Require(layers_.size() == ranked_.size(), store_, " has the load of ", ranked_.size(),
          " MoE layers, and the model has ", layers_.size());
  return layers_.at(node_index);
}

}  // namespace gs::gpu
