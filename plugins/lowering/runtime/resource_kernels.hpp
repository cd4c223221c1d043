// Runtime kernels that provide pools.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "compile/compiled_node.hpp"
#include "runtime/feeds.hpp"

namespace gs::lowering {

// A value that is fixed when the program is lowered.
template <typename T>
struct Const {
  static constexpr const char* kName = "Const";
  explicit Const(T fixed) : value(std::move(fixed)) {}
  T& output(size_t) { return value; }
  T value;
};

// The L1 that a graph's pools refill from, for now.
struct L1View {
  BlockSource* source = nullptr;
  bool ends_with_run = false;
};

// The caller's allocators, for Init or for Main.
class FeedAllocators {
 public:
  static constexpr const char* kName = "FeedAllocators";
  FeedAllocators(Feeds& feeds, gs_allocators Feeds::* set) : set_(feeds.*set) {}
  gs_allocators& output(size_t) { return set_; }

 private:
  gs_allocators& set_;
};

class CreateL1Allocator {
 public:
  static constexpr const char* kName = "CreateL1Allocator";
  static constexpr const char* kReleaseName = "DestroyL1Allocator";
  CreateL1Allocator(Feeds& feeds, const Device& device, Placement placement, size_t limit_bytes)
      : feeds_(feeds), allocator_(device, placement, limit_bytes) {}
  ~CreateL1Allocator() { std::erase(feeds_.l1_allocators, &allocator_); }
  void Run() { feeds_.l1_allocators.push_back(&allocator_); }
  void Release() { allocator_.Trim(); }
  L1View& output(size_t) { return view_; }

 private:
  Feeds& feeds_;
  L1Allocator allocator_;
  L1View view_{&allocator_};
};

// Takes the caller's allocator if there is one, and otherwise the fallback, which may be null.
class SelectL1Allocator {
 public:
  static constexpr const char* kName = "SelectL1Allocator";
  SelectL1Allocator(const gs_allocators& callers, Placement placement, const L1View* fallback,
                    bool ends_with_run)
      : callers_(callers),
        external_(placement),
        fallback_(fallback),
        ends_with_run_(ends_with_run) {}
  SelectL1Allocator(const gs_allocators& callers, Placement placement, const L1View& fallback,
                    bool ends_with_run)
      : SelectL1Allocator(callers, placement, &fallback, ends_with_run) {}
  void Run();
  L1View& output(size_t) { return view_; }

 private:
  const gs_allocators& callers_;
  ExternalAllocator external_;
  const L1View* fallback_;
  bool ends_with_run_;
  L1View view_;
};

// One pool for each of `count` streams.
class CreateL2Allocators {
 public:
  static constexpr const char* kName = "CreateL2Allocators";
  static constexpr const char* kReleaseName = "DestroyL2Allocators";
  CreateL2Allocators(Feeds& feeds, size_t count);
  ~CreateL2Allocators();
  void Run();
  void Release();
  L2Allocator& output(size_t stream_id) { return pools_[stream_id]; }

 private:
  Feeds& feeds_;
  std::deque<L2Allocator> pools_;
};

class BindL2Allocator {
 public:
  static constexpr const char* kName = "BindL2Allocator";
  static constexpr const char* kReleaseName = "UnbindL2Allocator";
  BindL2Allocator(L2Allocator& pool, const L1View& l1, const Stream& stream)
      : pool_(pool), l1_(l1), stream_(stream) {}
  void Run() { pool_.Bind(*l1_.source, stream_); }
  void Release() {
    if (l1_.ends_with_run) pool_.ReturnIdleSegments();
  }
  L2Allocator& output(size_t) { return pool_; }

 private:
  L2Allocator& pool_;
  const L1View& l1_;
  const Stream& stream_;
};

// Main's clean-up, once its streams are idle.
class RecyclePools {
 public:
  static constexpr const char* kName = "RecyclePools";
  explicit RecyclePools(std::vector<L2Allocator*> pools) : pools_(std::move(pools)) {}
  void Run();

 private:
  std::vector<L2Allocator*> pools_;
};

}  // namespace gs::lowering
