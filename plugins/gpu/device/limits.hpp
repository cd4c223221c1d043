// What a device can do, as far as the choice and geometry of kernels depend on it.
#pragma once

#include <cstddef>

namespace gs::gpu {

// The work-items that SubgroupSum and its like join, on every device.
inline constexpr size_t kSubgroupSize = 32;

struct Limits {
  int cuda_capability = 0;  // 90 for sm_90; 0 under OpenCL.
  size_t compute_units = 1;
  size_t max_group_size = 256;     // A device with less than 256 is refused.
  size_t local_bytes = 32 << 10;   // For a kernel's LOCAL_ARRAYs, 32 KiB at least.
  size_t dynamic_local_bytes = 0;  // For those and Recipe::dynamic_local_bytes together, on CUDA.
  size_t memory_bytes = 0;
  size_t max_block_bytes = 0;

  bool is_cuda() const { return cuda_capability != 0; }
};

}  // namespace gs::gpu
