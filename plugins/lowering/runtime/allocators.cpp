#include "runtime/allocators.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "support/aligned_bytes.hpp"

namespace gs::lowering {
namespace {

constexpr size_t kSmallestSegmentBytes = size_t{64} << 10;

std::string CannotAllocate(size_t bytes, Placement placement) {
  return StrCat("cannot allocate ", bytes, " bytes of ", NameOf(placement), " memory");
}

}  // namespace

L1Allocator::L1Allocator(const Device& device, Placement placement, size_t limit_bytes)
    : BlockSource(placement), device_(device), limit_bytes_(limit_bytes) {}

L1Allocator::Block L1Allocator::Allocate(size_t bytes) {
  const std::lock_guard lock(mutex_);
  const auto fitting = std::ranges::find_if(
      cached_, [bytes](Block block) { return block.bytes >= bytes && block.bytes / 2 <= bytes; });
  if (fitting != cached_.end()) {
    const Block block = *fitting;
    cached_.erase(fitting);
    return block;
  }
  ReleaseCached();  // They suited shapes that have been outgrown.
  const Block block{
      WithContext([&] { return AllocateFromSystem(bytes); }, CannotAllocate(bytes, placement())),
      bytes};
  held_bytes_ += bytes;
  ++system_allocations_;
  return block;
}

void* L1Allocator::AllocateFromSystem(size_t bytes) const {
  if (bytes > limit_bytes_ - held_bytes_) {
    Fail(GS_OUT_OF_MEMORY, held_bytes_, " bytes are in use, and memory_limit_bytes is ",
         limit_bytes_);
  }
  if (placement() != Placement::kHost) return device_.Allocate(bytes);
  void* address = std::aligned_alloc(GS_BLOCK_ALIGNMENT, bytes);
  if (address == nullptr) Fail(GS_OUT_OF_MEMORY, "out of memory");
  return address;
}

void L1Allocator::Free(Block block) {
  const std::lock_guard lock(mutex_);
  cached_.push_back(block);
}

void L1Allocator::Trim() {
  const std::lock_guard lock(mutex_);
  ReleaseCached();
}

void L1Allocator::ReleaseCached() {
  for (const Block block : cached_) {
    if (placement() != Placement::kHost) {
      device_.Release(block.handle, block.bytes);
    } else {
      std::free(block.handle);
    }
    held_bytes_ -= block.bytes;
  }
  cached_.clear();
}

size_t L1Allocator::cached_bytes() const {
  const std::lock_guard lock(mutex_);
  size_t bytes = 0;
  for (const Block block : cached_) bytes += block.bytes;
  return bytes;
}

size_t L1Allocator::system_allocations() const {
  const std::lock_guard lock(mutex_);
  return system_allocations_;
}

bool ExternalAllocator::ChooseFrom(const gs_allocators& allocators) {
  switch (placement()) {
    case Placement::kCpu: chosen_ = allocators.device; break;
    case Placement::kAccelerator: chosen_ = allocators.accelerator; break;
    case Placement::kHost: chosen_ = allocators.host; break;
  }
  return chosen_.allocate != nullptr;
}

BlockSource::Block ExternalAllocator::Allocate(size_t bytes) {
  const Block block{chosen_.allocate(chosen_.context, bytes), bytes};
  if (block.handle == nullptr) {
    Fail(GS_OUT_OF_MEMORY, CannotAllocate(bytes, placement()), ": the caller's allocator has none");
  }
  if (SuitsABlock(block.handle, placement())) return block;
  Free(block);
  Fail(GS_INVALID_ARGUMENT, CannotAllocate(bytes, placement()),
       ": the caller's allocator gave a block that is not aligned to ", GS_BLOCK_ALIGNMENT,
       " bytes");
}

L2Allocator::Block L2Allocator::Allocate(size_t bytes, Usage usage) {
  if (bytes == 0) return {};
  bytes = RoundUp(bytes, GS_BLOCK_ALIGNMENT);
  for (Segment& segment : segments_) {
    const std::optional<size_t> offset = segment.free.Take(bytes);
    if (!offset) continue;
    ++segment.live_blocks;
    segment.used_in_run = true;

    const auto add = [bytes](uint64_t& live, uint64_t& peak) {
      peak = std::max(peak, live += bytes);
    };
    const auto u = static_cast<size_t>(usage);
    add(statistics_.live_bytes, statistics_.peak_bytes);
    add(statistics_.live_bytes_by_usage[u], statistics_.peak_bytes_by_usage[u]);
    ++statistics_.pool_allocations;
    return {{segment.block.handle, *offset}, bytes, usage};
  }
  segments_.reserve(segments_.size() + 1);
  const BlockSource::Block block = Refill(bytes);
  segments_.push_back({block, FreeList(block.bytes)});
  grew_in_run_ = true;
  return Allocate(bytes, usage);
}

BlockSource::Block L2Allocator::Refill(size_t bytes) {
  if (const auto block = TryRefill(std::max(bytes, kSmallestSegmentBytes))) return *block;
  DrainAndReturn();
  if (const auto block = TryRefill(bytes)) return *block;
  for (L2Allocator* peer : peers_) {
    if (peer->source_ != nullptr && peer->source_->placement() == source_->placement()) {
      peer->DrainAndReturn();
    }
  }
  return source_->Allocate(bytes);
}

std::optional<BlockSource::Block> L2Allocator::TryRefill(size_t bytes) {
  try {
    return source_->Allocate(bytes);
  } catch (const Error& error) {
    if (error.code() != GS_OUT_OF_MEMORY) throw;
    return std::nullopt;
  }
}

// Queued work may still touch a block that has been freed.
void L2Allocator::DrainAndReturn() {
  stream_->Synchronize();
  ReturnIdleSegments();
}

void L2Allocator::Free(const Block& block) {
  if (block.bytes == 0) return;
  Segment& segment = *std::ranges::find(segments_, block.memory.handle,
                                        [](const Segment& each) { return each.block.handle; });
  segment.free.Return(block.memory.offset_bytes, block.bytes);
  --segment.live_blocks;
  statistics_.live_bytes -= block.bytes;
  statistics_.live_bytes_by_usage[static_cast<size_t>(block.usage)] -= block.bytes;
}

void L2Allocator::EndRun() {
  if (std::exchange(grew_in_run_, false)) ReturnSegments(false);
  for (Segment& segment : segments_) segment.used_in_run = false;
}

void L2Allocator::ReturnIdleSegments() { ReturnSegments(true); }

void L2Allocator::ReturnSegments(bool also_used_ones) {
  std::erase_if(segments_, [&](const Segment& segment) {
    if (segment.live_blocks > 0 || (segment.used_in_run && !also_used_ones)) return false;
    source_->Free(segment.block);
    return true;
  });
}

size_t L2Allocator::held_bytes() const {
  size_t bytes = 0;
  for (const Segment& segment : segments_) bytes += segment.block.bytes;
  return bytes;
}

}  // namespace gs::lowering
