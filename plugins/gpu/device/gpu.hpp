// A device, with the memory and the programs that all models in the process share.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "device/programs.hpp"
#include "gearshift/cpp/options.hpp"

namespace gs::gpu {

// What the API lists, with the refusals that follow from each device's limits.
std::vector<DeviceInfo> ListDevices(const Api& api);

// The first GPU that can be used, or else the first such device of any kind.
std::optional<size_t> DefaultDevice(std::span<const DeviceInfo> devices);

// For any thread.
class Gpu {
 public:
  // It lasts as long as the process, since drivers do not survive every order of exit handlers.
  static Gpu& Open(const Api& api, std::optional<size_t> index);

  const DeviceInfo& info() const { return info_; }
  Driver& driver() { return *driver_; }
  Programs& programs() { return programs_; }

  // Fails with the bytes needed and had, if the device is full or the process would pass the limit.
  void* Allocate(size_t bytes, size_t limit_bytes);
  void Release(void* handle) noexcept;
  size_t FreeBytes(size_t limit_bytes);
  void CheckMemory(gs_memory memory, size_t bytes);

  // Calls use(room) with pinned memory that weights pass through. Callers take turns.
  void WithStagingRoom(const std::function<void(std::span<std::byte>)>& use);

 private:
  Gpu(DeviceInfo info, std::unique_ptr<Driver> driver);

  size_t UnheldBytes(size_t limit_bytes) const;

  DeviceInfo info_;
  std::unique_ptr<Driver> driver_;
  Programs programs_;
  std::mutex mutex_;
  std::map<void*, size_t> block_bytes_;
  size_t held_bytes_ = 0;
  std::mutex staging_mutex_;
  void* staging_ = nullptr;
};

class SplitLayers;

}  // namespace gs::gpu

// One model's use of a device.
struct gs_device {
  gs::Host host;
  gs::gpu::Gpu& gpu;
  gs::gpu::BinaryCache cache;
  size_t memory_limit_bytes;
  gs::OptionList options;
  std::shared_ptr<gs::gpu::SplitLayers> split_layers;  // Under the option device_experts.
};
