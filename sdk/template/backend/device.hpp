// What the backend's device and kernels share. A thread plays the accelerator.
#pragma once

#include <cstdint>

#include "gearshift/cpp/host_stream.hpp"
#include "gearshift/cpp/operator.hpp"

namespace accelerator {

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

// The work runs after the launch has returned, so it captures by value, and names its own node.
template <typename Work>
void Queue(const gs::Launch& launch, const Work& work) {
  gs::HostStream::From(launch.stream()).Enqueue([work, node = launch.name()] {
    return gs::Guard([&] { gs::WithContext(work, node); });
  });
}

extern const gs_backend kBackend;
void AddKernels(gs::OperatorSet& set);

}  // namespace accelerator
