// The backend's blocks of memory.
#pragma once

#include <cstddef>

namespace gs::cpu {

inline constexpr size_t kHugePageBytes = size_t{2} << 20;

// Aligned to GS_BLOCK_ALIGNMENT. A block that can fill a huge page is aligned to one, and asks the
// kernel for them: weights are streamed, and prefetching stalls at each miss of the TLB.
void* AllocateBlock(size_t bytes);

// bytes is what AllocateBlock was given.
void ReleaseBlock(void* block, size_t bytes);

}  // namespace gs::cpu
