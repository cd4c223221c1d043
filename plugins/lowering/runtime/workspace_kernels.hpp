// Runtime kernels that provide the one region which an executor's static models share.
#pragma once

#include <thread>

#include "runtime/allocators.hpp"

namespace gs::lowering {

// On Init the region lasts until unload, and on Main for one run.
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

class AcceptFixedMemory {
 public:
  static constexpr const char* kName = "AcceptFixedMemory";
  AcceptFixedMemory(gs_region region, Placement placement, size_t needed_bytes);
  gs_memory& output(size_t) { return memory_; }

 private:
  gs_memory memory_;
};

// Waits until no other run of this process, of whichever model, is in the caller's region.
class ClaimFixedMemory {
 public:
  static constexpr const char* kName = "ClaimFixedMemory";
  static constexpr const char* kReleaseName = "YieldFixedMemory";
  ClaimFixedMemory(gs_memory& memory, Placement placement, size_t bytes)
      : memory_(memory), placement_(placement), bytes_(bytes) {}
  void Run();
  void Release();
  gs_memory& output(size_t) { return memory_; }

 private:
  bool Overlaps(const ClaimFixedMemory& other) const;

  gs_memory& memory_;
  Placement placement_;
  size_t bytes_;
  std::thread::id holder_;
};

}  // namespace gs::lowering
