// One stream's pinned host memory. It is handed out in order and taken back all at once, so that
// each run of a gear gets the same addresses.
#pragma once

#include <cstddef>
#include <memory>

namespace gs::lowering {

class Device;

class PinnedArena {
 public:
  // Pinned memory is scarce, and a larger copy gains little from it: a driver stages that in
  // pieces.
  static constexpr size_t kLargestCopyBytes = size_t{4} << 20;

  // Null if the backend cannot pin memory, or has none left.
  static std::unique_ptr<PinnedArena> TryToPin(const Device& device);

  PinnedArena(const Device& device, void* block) : device_(device), block_(block) {}
  ~PinnedArena();
  PinnedArena(const PinnedArena&) = delete;
  PinnedArena& operator=(const PinnedArena&) = delete;

  // Null if there is no room.
  void* Take(size_t bytes);
  // The stream is idle.
  void TakeAllBack() { used_bytes_ = 0; }

 private:
  static constexpr size_t kBytes = 2 * kLargestCopyBytes;

  const Device& device_;
  void* block_;
  size_t used_bytes_ = 0;
};

}  // namespace gs::lowering
