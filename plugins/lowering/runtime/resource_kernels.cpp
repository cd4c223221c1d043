#include "runtime/resource_kernels.hpp"

namespace gs::lowering {

CreateL2Allocators::CreateL2Allocators(Feeds& feeds, L1Allocator& l1, size_t count)
    : feeds_(feeds) {
  for (size_t i = 0; i < count; ++i) pools_.emplace_back(l1, feeds.statistics);
}

void CreateL2Allocators::Run() {
  for (L2Allocator& pool : pools_) feeds_.l2_allocators.push_back(&pool);
}

void CreateL2Allocators::Release() {
  for (L2Allocator& pool : pools_) pool.ReturnIdleSegments();
}

void RecyclePools::Run() {
  for (L2Allocator* pool : pools_) pool->EndRun();
}

}  // namespace gs::lowering
