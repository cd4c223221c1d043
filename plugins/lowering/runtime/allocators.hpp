// Two levels of memory pools. Kernels allocate from L2, which refills from L1: a cache of system
// blocks, or the caller's allocator.
#pragma once

#include <cstddef>
#include <mutex>
#include <optional>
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

// An accelerator's handles are not addresses, so nothing can be told from them.
inline bool SuitsABlock(const void* handle, Placement placement) {
  return placement == Placement::kAccelerator ||
         reinterpret_cast<uintptr_t>(handle) % GS_BLOCK_ALIGNMENT == 0;
}

// What an L2 pool refills from.
class BlockSource {
 public:
  struct Block {
    void* handle;
    size_t bytes;
  };

  explicit BlockSource(Placement placement) : placement_(placement) {}
  virtual ~BlockSource() = default;
  BlockSource(const BlockSource&) = delete;
  BlockSource& operator=(const BlockSource&) = delete;

  // At least that many bytes. OUT_OF_MEMORY quotes the size and the placement.
  virtual Block Allocate(size_t bytes) = 0;
  virtual void Free(Block block) = 0;

  Placement placement() const { return placement_; }

 private:
  const Placement placement_;
};

// Thread-safe.
class L1Allocator final : public BlockSource {
 public:
  L1Allocator(const Device& device, Placement placement, size_t limit_bytes);
  ~L1Allocator() override { Trim(); }

  Block Allocate(size_t bytes) override;
  void Free(Block block) override;

  // Gives the cached blocks back to the system.
  void Trim();

  size_t cached_bytes() const;
  size_t system_allocations() const;

 private:
  void* AllocateFromSystem(size_t bytes) const;
  void ReleaseCached();

  const Device& device_;
  const size_t limit_bytes_;
  mutable std::mutex mutex_;
  std::vector<Block> cached_;
  size_t held_bytes_ = 0;  // Lent and cached.
  size_t system_allocations_ = 0;
};

// One of the caller's allocators. It caches nothing, and the limits are the caller's.
class ExternalAllocator final : public BlockSource {
 public:
  using BlockSource::BlockSource;

  // False if the set has none for this placement. No block may be out.
  bool ChooseFrom(const gs_allocators& allocators);

  Block Allocate(size_t bytes) override;
  void Free(Block block) override { chosen_.release(chosen_.context, block.handle, block.bytes); }

 private:
  gs_allocator chosen_{};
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

  // Adds to the live and peak bytes and to the count of allocations in statistics. In a shortage,
  // the peers of its placement give up their idle segments.
  L2Allocator(gs_executor_statistics& statistics, const std::vector<L2Allocator*>& peers)
      : statistics_(statistics), peers_(peers) {}
  ~L2Allocator() { ReturnIdleSegments(); }
  L2Allocator(const L2Allocator&) = delete;
  L2Allocator& operator=(const L2Allocator&) = delete;

  // With an idle stream and no live block. Another source's segments go back to it first.
  void Bind(BlockSource& source, const Stream& stream) {
    if (source_ != &source) ReturnIdleSegments();
    source_ = &source;
    stream_ = &stream;
  }

  Block Allocate(size_t bytes, Usage usage);
  void Free(const Block& block);

  // These need an idle stream. After a run that had to grow, the segments it outgrew go back.
  void EndRun();
  void ReturnIdleSegments();

  size_t held_bytes() const;

 private:
  struct Segment {
    BlockSource::Block block;
    FreeList free;
    size_t live_blocks = 0;
    bool used_in_run = false;
  };

  BlockSource::Block Refill(size_t bytes);
  std::optional<BlockSource::Block> TryRefill(size_t bytes);
  void DrainAndReturn();
  void ReturnSegments(bool also_used_ones);

  gs_executor_statistics& statistics_;
  const std::vector<L2Allocator*>& peers_;
  BlockSource* source_ = nullptr;
  const Stream* stream_ = nullptr;
  std::vector<Segment> segments_;
  bool grew_in_run_ = false;
};

}  // namespace gs::lowering
