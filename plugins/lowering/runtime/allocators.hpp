// Two levels of memory pools. L1 caches system blocks; kernels allocate from L2, which refills
// from L1.
#pragma once

#include <cstddef>
#include <mutex>
#include <vector>

#include "gearshift/lowering.h"
#include "support/free_list.hpp"
#include "target/devices.hpp"

namespace gs::lowering {

enum class Usage {
  kNodeOutput = GS_USAGE_NODE_OUTPUT,
  kWorkspace = GS_USAGE_WORKSPACE,
  kShapeBuffer = GS_USAGE_SHAPE_BUFFER,
};

// Thread-safe.
class L1Allocator {
 public:
  struct Block {
    void* handle;
    size_t bytes;
  };

  L1Allocator(const Device& device, Placement placement, size_t limit_bytes);
  ~L1Allocator() { Trim(); }
  L1Allocator(const L1Allocator&) = delete;
  L1Allocator& operator=(const L1Allocator&) = delete;

  // At least that many bytes. OUT_OF_MEMORY quotes the size and the placement.
  Block Allocate(size_t bytes);
  void Free(Block block);

  // Gives the cached blocks back to the system.
  void Trim();

  size_t held_bytes() const;
  size_t system_allocations() const;

 private:
  void* AllocateFromSystem(size_t bytes) const;
  void ReleaseCached();

  const Device& device_;
  const Placement placement_;
  const size_t limit_bytes_;
  mutable std::mutex mutex_;
  std::vector<Block> cached_;
  size_t held_bytes_ = 0;  // Lent and cached.
  size_t system_allocations_ = 0;
};

// An unlocked pool for one stream. Since the stream is in order, a freed block can be reused at
// once. Segments are tried oldest first, so a repeated shape replays its last run and needs no
// more.
class L2Allocator {
 public:
  struct Block {
    gs_memory memory{};
    size_t bytes = 0;
    Usage usage = Usage::kNodeOutput;
  };

  // Adds to the live and peak bytes and to the count of allocations in statistics.
  L2Allocator(L1Allocator& l1, gs_executor_statistics& statistics)
      : l1_(l1), statistics_(statistics) {}
  ~L2Allocator() { ReturnIdleSegments(); }
  L2Allocator(const L2Allocator&) = delete;
  L2Allocator& operator=(const L2Allocator&) = delete;

  // The stream is drained before a shortage of memory makes blocks go back to L1.
  void Bind(const Stream& stream) { stream_ = &stream; }

  Block Allocate(size_t bytes, Usage usage);
  void Free(const Block& block);

  // These need an idle stream. After a run that had to grow, the segments it outgrew go back.
  void EndRun();
  void ReturnIdleSegments();

 private:
  struct Segment {
    L1Allocator::Block block;
    FreeList free;
    size_t live_blocks = 0;
    bool used_in_run = false;
  };

  void Grow(size_t bytes);
  void ReturnSegments(bool also_used_ones);

  L1Allocator& l1_;
  gs_executor_statistics& statistics_;
  const Stream* stream_ = nullptr;
  std::vector<Segment> segments_;
  bool grew_in_run_ = false;
};

}  // namespace gs::lowering
