#include "operators/operator.hpp"

#include "device/stream.hpp"
#include "gearshift/cpp/tracing.hpp"
#include "gearshift/deferred.h"

namespace gs::gpu {

const Limits& LimitsOf(gs_device* device) { return device->gpu.info().limits; }

Program* ProgramFor(const Launch& launch, const Recipe& recipe) {
  return launch.device()->gpu.programs().Find(recipe);
}

void Queue(const Launch& launch, Program* program, Grid grid, std::span<const Argument> arguments) {
  constexpr size_t kMaxGroupsAcross = 65535;
  if (grid.x == 0 || grid.y == 0 || grid.z == 0) return;
  gs_device& device = *launch.device();
  launch.stream()->SetTracer(TracerOf(launch.observer()));
  device.gpu.programs().EnsureBuilt(*program, device.cache);
  WithContext(
      [&] {
        RequireSupport(grid.x <= INT32_MAX && std::max(grid.y, grid.z) <= kMaxGroupsAcross, grid.x,
                       " by ", grid.y, " by ", grid.z, " work-groups are too many");
        const PackedArguments packed(program->parameters(), arguments, LimitsOf(launch).is_cuda());
        launch.stream()->Submit(
            [&](DriverQueue& queue) { queue.Launch(program->function(), grid, packed); });
      },
      *program);
}

void QueueCopy(const Launch& launch, gs_memory source, size_t bytes, gs_memory target) {
  if (bytes == 0) return;
  launch.stream()->Submit([&](DriverQueue& queue) { queue.Copy(source, bytes, target); });
}

void QueueFill(const Launch& launch, gs_memory target, size_t bytes, uint8_t value) {
  if (bytes == 0) return;
  launch.stream()->Submit([&](DriverQueue& queue) { queue.Fill(target, bytes, value); });
}

gs_memory FaultSlot(const Launch& launch, const char* message) {
  return launch.stream()->SlotFor({.bytes = sizeof(Fault),
                                   .node = launch.name(),
                                   .message = message,
                                   .node_index = launch.index()});
}

gs_memory RoutingSlot(const Launch& launch, size_t expert_count, size_t sequence_length) {
  if (launch.observer() == nullptr) return {};
  return launch.stream()->SlotFor({.bytes = expert_count * sizeof(uint32_t),
                                   .observer = launch.observer(),
                                   .node_index = launch.index(),
                                   .sequence_length = sequence_length});
}

void UploadNow(const Launch& launch, std::span<const std::byte> source, gs_memory target) {
  if (source.empty()) return;
  launch.stream()->Submit(
      [&](DriverQueue& queue) { queue.Upload(source.data(), source.size(), target); });
  launch.stream()->Settle();
}

void UploadWeight(const Launch& launch, size_t input, size_t offset, size_t bytes,
                  gs_memory target) {
  const gs_tensor& tensor = launch.input(input);
  if ((tensor.flags & GS_TENSOR_DEFERRED) == 0) {
    return UploadNow(launch, {Data<const std::byte>(tensor) + offset, bytes}, target);
  }
  const auto* weight = static_cast<const gs_deferred*>(tensor.memory.handle);
  launch.device()->gpu.WithStagingRoom([&](std::span<std::byte> room) {
    for (size_t done = 0; done < bytes; done += room.size()) {
      const std::span<std::byte> piece = room.first(std::min(room.size(), bytes - done));
      Check(weight->read(weight, offset + done, piece.size(), piece.data()));
      UploadNow(launch, piece, Advanced(target, done));
    }
  });
}

TemporaryBlock::TemporaryBlock(const Launch& launch, size_t bytes)
    : stream_(launch.stream()),
      handle_(launch.device()->gpu.Allocate(std::max<size_t>(bytes, 1),
                                            launch.device()->memory_limit_bytes)) {}

TemporaryBlock::~TemporaryBlock() {
  stream_->Settle();
  stream_->device().gpu.Release(handle_);
}

}  // namespace gs::gpu
