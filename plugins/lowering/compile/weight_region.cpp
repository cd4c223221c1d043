#include "compile/weight_region.hpp"

#include <utility>

namespace gs::lowering {

Bytes Weight::ReadLoaded(AlignedBytes& download) const {
  if (in_place) return in_place->bytes();
  const gs_memory memory =
      region->Obtain()->Fill(*this, [](gs_memory) { Fail(GS_INTERNAL, "a weight is not loaded"); });
  if (device->Has(GS_BACKEND_HOST_ADDRESSABLE)) {
    return {static_cast<const std::byte*>(gs_memory_address(memory)), bytes};
  }
  download = AlignedBytes(bytes);
  const Stream stream(*device);
  stream.Download(memory, bytes, download.data());
  stream.Synchronize();
  return {download.data(), bytes};
}

WeightMemory::WeightMemory(const Device& device, size_t bytes, void* given)
    : device_(device),
      bytes_(bytes),
      owned_(given == nullptr),
      handle_(owned_ ? device.Allocate(bytes) : given) {}

WeightMemory::~WeightMemory() {
  if (owned_) device_.Release(handle_, bytes_);
}

gs_memory WeightMemory::Fill(const Weight& weight, const std::function<void(gs_memory)>& write) {
  if (weight.offset + weight.bytes > bytes_) Fail(GS_INTERNAL, "a weight lies outside its region");
  const gs_memory memory{handle_, weight.offset};
  const std::lock_guard lock(mutex_);
  if (!filled_.contains(weight.offset)) {
    write(memory);
    filled_.insert(weight.offset);
  }
  return memory;
}

size_t WeightRegion::Append(const Weight& weight) {
  return std::exchange(bytes_, bytes_ + weight.room());
}

std::shared_ptr<WeightMemory> WeightRegion::Obtain() {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<WeightMemory> memory = memory_.lock();
  if (!memory) memory_ = memory = std::make_shared<WeightMemory>(device_, bytes_, given_);
  return memory;
}

bool WeightRegion::IsResident() const {
  const std::lock_guard lock(mutex_);
  return !memory_.expired();
}

}  // namespace gs::lowering
