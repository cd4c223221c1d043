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

class CreateL1Allocator {
 public:
  static constexpr const char* kName = "CreateL1Allocator";
  static constexpr const char* kReleaseName = "DestroyL1Allocator";
  CreateL1Allocator(Feeds& feeds, const Device& device, Placement placement, size_t limit_bytes)
      : feeds_(feeds), allocator_(device, placement, limit_bytes) {}
  void Run() { feeds_.l1_allocators.push_back(&allocator_); }
  void Release() { allocator_.Trim(); }
  L1Allocator& output(size_t) { return allocator_; }

 private:
  Feeds& feeds_;
  L1Allocator allocator_;
};

// One pool for each of `count` streams.
class CreateL2Allocators {
 public:
  static constexpr const char* kName = "CreateL2Allocators";
  static constexpr const char* kReleaseName = "DestroyL2Allocators";
  CreateL2Allocators(Feeds& feeds, L1Allocator& l1, size_t count);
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
  BindL2Allocator(L2Allocator& pool, const Stream& stream) : pool_(pool), stream_(stream) {}
  void Run() { pool_.Bind(stream_); }
  L2Allocator& output(size_t) { return pool_; }

 private:
  L2Allocator& pool_;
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

// The one region that the static models of an executor share.
class AllocateWorkspace {
 public:
  static constexpr const char* kName = "AllocateWorkspace";
  static constexpr const char* kReleaseName = "FreeWorkspace";
  AllocateWorkspace(L2Allocator& pool, size_t bytes) : pool_(pool), bytes_(bytes) {}
  void Run() { block_ = pool_.Allocate(bytes_, Usage::kWorkspace); }
  void Release() { pool_.Free(block_); }
  gs_memory& output(size_t) { return block_.memory; }

 private:
  L2Allocator& pool_;
  size_t bytes_;
  L2Allocator::Block block_;
};

}  // namespace gs::lowering
