// What the backend's device and kernels share. A thread plays the accelerator.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <vector>

#include "gearshift/cpp/host_stream.hpp"
#include "gearshift/cpp/operator.hpp"
#include "gearshift/draft/abilities.h"

struct gs_recorded_work {
  std::vector<std::function<gs_status*()>> work;
};

namespace accelerator {

inline constexpr std::align_val_t kAlignment{GS_BLOCK_ALIGNMENT};

// A handle is an address with every bit flipped, so a host that follows one faults at once.
inline void* Flip(void* pointer) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): hiding the pointer is the purpose.
  return reinterpret_cast<void*>(~reinterpret_cast<uintptr_t>(pointer));
}

// Only work on a stream may touch what this points to.
template <typename T>
T* OnDevice(gs_memory memory) {
  if (memory.handle == nullptr) return nullptr;  // An empty tensor.
  return static_cast<T*>(gs_memory_address({Flip(memory.handle), memory.offset_bytes}));
}

// The blocks that are allocated, by any gs_device of the process. A real driver knows them itself.
class Blocks {
 public:
  static Blocks& Live() { return gs::PerProcess<Blocks>::Shared(); }

  void Add(void* handle, size_t bytes) {
    const std::lock_guard lock(mutex_);
    sizes_[handle] = bytes;
  }

  void Remove(void* handle) {
    const std::lock_guard lock(mutex_);
    sizes_.erase(handle);
  }

  void Check(gs_memory memory, size_t bytes) {
    const std::lock_guard lock(mutex_);
    const auto found = sizes_.find(memory.handle);
    gs::Require(found != sizes_.end(), "that is no block of the device");
    const size_t size = found->second;
    gs::Require(bytes <= size && memory.offset_bytes <= size - bytes, "its block has ", size,
                ", and it starts at ", memory.offset_bytes);
  }

 private:
  std::mutex mutex_;
  std::map<void*, size_t> sizes_;
};

struct Stream : gs::HostStream {
  static Stream& From(gs_stream* stream) {
    return static_cast<Stream&>(gs::HostStream::From(stream));
  }

  // The device's own work, which is noted down instead while the stream records.
  template <typename Work>
  void Submit(const Work& work) {
    if (recording) {
      recording->work.emplace_back(work);
    } else {
      Enqueue(work);
    }
  }

  std::unique_ptr<gs_recorded_work> recording;
};

gs_status* QueueCopy(gs_stream* stream, const void* source, size_t bytes, void* target);

// The work runs after the launch has returned, so it captures by value, and names its own node.
template <typename Work>
void Queue(const gs::Launch& launch, const Work& work) {
  Stream::From(launch.stream()).Submit([work, node = launch.name()] {
    return gs::Guard([&] { gs::WithContext(work, node); });
  });
}

extern const gs_backend kBackend;
extern const gs_abilities kAbilities;
void AddKernels(gs::OperatorSet& set);

}  // namespace accelerator
