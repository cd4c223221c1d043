// A CUDA stream, whose recordings are graphs.
#pragma once

#include "cuda/library.hpp"
#include "device/driver.hpp"

namespace gs::gpu::cuda {

// Its module is never unloaded, as programs last as long as the process.
struct Kernel : Function {
  CUfunction function = nullptr;
  unsigned group_size = 0;
  unsigned dynamic_local_bytes = 0;
};

// With overlaps_kernels, each may start before the last has ended; see AwaitInputs in the prelude.
std::unique_ptr<DriverQueue> NewStream(CUcontext context, bool overlaps_kernels);

}  // namespace gs::gpu::cuda
