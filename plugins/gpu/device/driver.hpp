// What OpenCL and CUDA each supply. All else in this plugin is shared. Failures are thrown.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "device/limits.hpp"
#include "device/packed_arguments.hpp"

namespace gs::gpu {

struct DeviceInfo {
  std::string name;
  std::string driver;  // With its version, and that of its compiler.
  bool is_gpu = true;
  Limits limits;
  std::string refusal;  // Why it cannot be used, if so.
};

// A driver's object, which is released with it.
class Resource {
 public:
  Resource() = default;
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  virtual ~Resource() = default;
};

// One kernel, ready to be launched.
class Function : public Resource {};

// Of a compiler's messages, in an error.
inline constexpr size_t kMaxLogBytes = 4000;

struct FunctionSource {
  std::string text;
  std::string kernel;
  size_t group_size;
  size_t dynamic_local_bytes;
};

// A point in a queue.
class Marker : public Resource {
 public:
  virtual void Wait() const = 0;
  // Both are timed, and have been reached.
  virtual int64_t NsSince(const Marker& earlier) const = 0;
};

// Work that a queue has noted down.
class Recording : public Resource {};

// In order, and for one thread at a time.
class DriverQueue : public Resource {
 public:
  virtual void Upload(const void* source, size_t bytes, gs_memory target) = 0;
  virtual void Download(gs_memory source, size_t bytes, void* target) = 0;
  virtual void Copy(gs_memory source, size_t bytes, gs_memory target) = 0;
  virtual void Fill(gs_memory target, size_t bytes, uint8_t value) = 0;
  virtual void Launch(const Function& function, Grid grid, const PackedArguments& arguments) = 0;

  // The work so far gets under way.
  virtual std::unique_ptr<Marker> Mark(bool timed) = 0;

  // Between these, the first five calls are only noted down.
  virtual void BeginRecording() = 0;
  virtual std::unique_ptr<Recording> EndRecording() = 0;
  virtual void Replay(const Recording& recording) = 0;
};

// An open device, for any thread.
class Driver : public Resource {
 public:
  // These two give null if there is no room.
  virtual void* Allocate(size_t bytes) = 0;
  virtual void* AllocatePinned(size_t bytes) = 0;
  virtual void Release(void* handle) noexcept = 0;
  virtual void ReleasePinned(void* address) noexcept = 0;
  // As far as the driver can tell.
  virtual size_t FreeBytes() = 0;

  // Unless it is null, *out_binary gets what Load takes in a later process.
  virtual std::unique_ptr<Function> Build(const FunctionSource& source,
                                          std::string* out_binary) = 0;
  virtual std::unique_ptr<Function> Load(const FunctionSource& source,
                                         const std::string& binary) = 0;

  virtual std::unique_ptr<DriverQueue> NewQueue() = 0;
};

struct Api {
  const char* name;  // The backend's.
  // Fails if the driver is missing.
  std::vector<DeviceInfo> (*list)();
  std::unique_ptr<Driver> (*open)(size_t index);
};

}  // namespace gs::gpu
