#include "compile/weight_region.hpp"

#include <utility>

namespace gs::lowering {

Bytes Weight::ReadLoaded(AlignedBytes& download) const {
  if (in_place) return in_place->bytes();
  const gs_memory memory = region->Obtain()->Fill(
      *this, [](gs_memory, Staging&) { Fail(GS_INTERNAL, "a weight is not loaded"); });
  if (device->Has(GS_BACKEND_HOST_ADDRESSABLE)) {
    return {static_cast<const std::byte*>(gs_memory_address(memory)), bytes};
  }
  download = AlignedBytes(bytes);
  const Stream stream(*device);
  stream.Download(memory, bytes, download.data());
  stream.Synchronize();
  return {download.data(), bytes};
}

WeightMemory::WeightMemory(const Device& device, std::span<const size_t> block_starts, size_t bytes,
                           void* given)
    : bytes_(bytes) {
  if (given != nullptr) {
    blocks_[0].reset(given, [](void* /*handle*/) {});
    return;
  }
  OwnedStatus failure(Guard([&] {
    for (size_t i = 0; i < block_starts.size(); ++i) {
      const size_t size =
          (i + 1 < block_starts.size() ? block_starts[i + 1] : bytes) - block_starts[i];
      const auto release = [&device, size](void* handle) { device.Release(handle, size); };
      blocks_[block_starts[i]].reset(device.Allocate(size), release);
    }
  }));
  if (failure && failure->code == GS_OUT_OF_MEMORY &&
      device.abilities().Has(Ability::kFreeMemory)) {
    blocks_.clear();
    uint64_t free_bytes = 0;
    Check(device.abilities()->free_bytes(device.get(), &free_bytes));
    if (free_bytes < bytes) {
      Fail(GS_OUT_OF_MEMORY, "the model's weights need ", bytes, " bytes, and backend ",
           device.backend_name(), " has ", free_bytes, " free");
    }
  }
  Check(failure.release());
}

gs_memory WeightMemory::Fill(const Weight& weight,
                             const std::function<void(gs_memory, Staging&)>& write) {
  if (weight.offset + weight.bytes > bytes_) Fail(GS_INTERNAL, "a weight lies outside its region");
  const auto& [start, block] = *std::prev(blocks_.upper_bound(weight.offset));
  const gs_memory memory{block.get(), weight.offset - start};
  const std::lock_guard lock(mutex_);
  if (!filled_.contains(weight.offset)) {
    write(memory, staging_);
    filled_.insert(weight.offset);
    filled_bytes_ += weight.room();
    staging_.ShrinkTo(bytes_ - std::min(bytes_, filled_bytes_));
  }
  return memory;
}

size_t WeightRegion::Append(const Weight& weight) {
  // A device may refuse one block of more than a quarter of its memory, as OpenCL's do.
  constexpr size_t kDeviceBlockBytes = size_t{256} << 20;
  const size_t in_block = bytes_ - block_starts_.back();
  if (!device_.Has(GS_BACKEND_HOST_ADDRESSABLE) && in_block > 0 &&
      in_block + weight.room() > kDeviceBlockBytes) {
    block_starts_.push_back(bytes_);
  }
  return std::exchange(bytes_, bytes_ + weight.room());
}

std::shared_ptr<WeightMemory> WeightRegion::Obtain() {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<WeightMemory> memory = memory_.lock();
  if (!memory)
    memory_ = memory = std::make_shared<WeightMemory>(device_, block_starts_, bytes_, given_);
  return memory;
}

bool WeightRegion::IsResident() const {
  const std::lock_guard lock(mutex_);
  return !memory_.expired();
}

}  // namespace gs::lowering
