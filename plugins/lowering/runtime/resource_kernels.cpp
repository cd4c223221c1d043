#include "runtime/resource_kernels.hpp"

namespace gs::lowering {

void SelectL1Allocator::Run() {
  if (external_.ChooseFrom(callers_)) {
    view_ = {&external_, ends_with_run_};
    return;
  }
  Require(fallback_ != nullptr, "always_external_allocator is set, but the model has no ",
          NameOf(external_.placement()), " allocator");
  view_ = *fallback_;
}

CreateL2Allocators::CreateL2Allocators(Feeds& feeds, size_t count) : feeds_(feeds) {
  for (size_t i = 0; i < count; ++i) pools_.emplace_back(feeds.statistics, feeds.l2_allocators);
}

CreateL2Allocators::~CreateL2Allocators() {
  for (L2Allocator& pool : pools_) std::erase(feeds_.l2_allocators, &pool);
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
