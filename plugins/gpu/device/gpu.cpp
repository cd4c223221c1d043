#include "device/gpu.hpp"

#include <algorithm>
#include <utility>

namespace gs::gpu {
namespace {

std::string RefusalFor(const Limits& limits) {
  constexpr Limits kLeast;
  if (limits.max_group_size < kLeast.max_group_size) {
    return StrCat("its work-groups hold ", limits.max_group_size, " items, and kernels need ",
                  kLeast.max_group_size);
  }
  if (limits.local_bytes < kLeast.local_bytes) {
    return StrCat("it has ", limits.local_bytes, " bytes of local memory, and kernels need ",
                  kLeast.local_bytes);
  }
  return "";
}

}  // namespace

std::vector<DeviceInfo> ListDevices(const Api& api) {
  std::vector<DeviceInfo> devices = api.list();
  for (DeviceInfo& device : devices) {
    if (device.refusal.empty()) device.refusal = RefusalFor(device.limits);
  }
  return devices;
}

std::optional<size_t> DefaultDevice(std::span<const DeviceInfo> devices) {
  for (const bool wants_gpu : {true, false}) {
    for (size_t i = 0; i < devices.size(); ++i) {
      if (devices[i].refusal.empty() && devices[i].is_gpu == wants_gpu) return i;
    }
  }
  return std::nullopt;
}

Gpu& Gpu::Open(const Api& api, std::optional<size_t> index) {
  static std::mutex mutex;
  static auto& open = *new std::map<std::pair<const Api*, size_t>, Gpu*>;
  const std::lock_guard lock(mutex);
  const std::vector<DeviceInfo> devices = ListDevices(api);
  if (devices.empty()) Fail(GS_FAILED_PRECONDITION, "the driver has no device");
  const size_t chosen = index.value_or(DefaultDevice(devices).value_or(0));
  Require(chosen < devices.size(), "there is no device ", chosen,
          "; `gearshift gpu devices` lists ", devices.size(), ", from 0 on");
  const DeviceInfo& info = devices[chosen];
  if (!info.refusal.empty()) {
    Fail(GS_FAILED_PRECONDITION, info.name, " cannot be used: ", info.refusal);
  }
  Gpu*& gpu = open[{&api, chosen}];
  if (gpu == nullptr) gpu = new Gpu(info, api.open(chosen));
  return *gpu;
}

Gpu::Gpu(DeviceInfo info, std::unique_ptr<Driver> driver)
    : info_(std::move(info)), driver_(std::move(driver)), programs_(*driver_, info_) {}

// OpenCL takes memory only when it is first used, so the driver's word alone would come too late.
void* Gpu::Allocate(size_t bytes, size_t limit_bytes) {
  const Limits& limits = info_.limits;
  const size_t all_bytes = std::min(limit_bytes, limits.memory_bytes);
  const std::lock_guard lock(mutex_);
  const size_t left_bytes = UnheldBytes(limit_bytes);
  if (bytes <= left_bytes && bytes > limits.max_block_bytes) {
    Fail(GS_OUT_OF_MEMORY, "a block of ", bytes, " bytes is needed, and the largest that ",
         info_.name, " gives has ", limits.max_block_bytes);
  }
  void* handle = bytes <= left_bytes ? driver_->Allocate(bytes) : nullptr;
  if (handle == nullptr) {
    Fail(GS_OUT_OF_MEMORY, info_.name, " is out of memory: ", bytes, " more bytes are needed, and ",
         std::min(left_bytes, driver_->FreeBytes()), " of its ", all_bytes, " are free");
  }
  block_bytes_[handle] = bytes;
  held_bytes_ += bytes;
  return handle;
}

void Gpu::Release(void* handle) noexcept {
  const std::lock_guard lock(mutex_);
  if (const auto block = block_bytes_.extract(handle)) held_bytes_ -= block.mapped();
  driver_->Release(handle);
}

size_t Gpu::FreeBytes(size_t limit_bytes) {
  const std::lock_guard lock(mutex_);
  return std::min(UnheldBytes(limit_bytes), driver_->FreeBytes());
}

size_t Gpu::UnheldBytes(size_t limit_bytes) const {
  const size_t all_bytes = std::min(limit_bytes, info_.limits.memory_bytes);
  return all_bytes - std::min(held_bytes_, all_bytes);
}

void Gpu::WithStagingRoom(const std::function<void(std::span<std::byte>)>& use) {
  constexpr size_t kBytes = size_t{32} << 20;
  const std::lock_guard lock(staging_mutex_);
  if (staging_ == nullptr) staging_ = driver_->AllocatePinned(kBytes);
  if (staging_ == nullptr) Fail(GS_OUT_OF_MEMORY, "cannot pin ", kBytes, " bytes");
  use({static_cast<std::byte*>(staging_), kBytes});
}

void Gpu::CheckMemory(gs_memory memory, size_t bytes) {
  constexpr size_t kVectorBytes = 16;
  const std::lock_guard lock(mutex_);
  const auto block = block_bytes_.find(memory.handle);
  Require(block != block_bytes_.end(), "the handle is no block of ", info_.name);
  Require(memory.offset_bytes <= block->second && bytes <= block->second - memory.offset_bytes,
          "its block has ", block->second, " bytes, and it starts at ", memory.offset_bytes);
  Require(bytes == 1 || memory.offset_bytes % kVectorBytes == 0, "kernels load vectors, so its ",
          "offset must be a multiple of ", kVectorBytes, ", which ", memory.offset_bytes,
          " is not");
}

}  // namespace gs::gpu
