#include "target/pinned_arena.hpp"

#include "support/aligned_bytes.hpp"
#include "target/device.hpp"

namespace gs::lowering {

std::unique_ptr<PinnedArena> PinnedArena::TryToPin(const Device& device) {
  if (!device.abilities().Has(Ability::kPinnedMemory)) return nullptr;
  void* block = nullptr;
  const OwnedStatus failure(device.abilities()->allocate_pinned(device.get(), kBytes, &block));
  if (!failure) return std::make_unique<PinnedArena>(device, block);
  if (failure->code == GS_OUT_OF_MEMORY) return nullptr;
  Fail(failure->code, "cannot pin ", kBytes, " bytes: ", failure->message);
}

PinnedArena::~PinnedArena() { device_.abilities()->release_pinned(device_.get(), block_, kBytes); }

void* PinnedArena::Take(size_t bytes) {
  if (bytes > kLargestCopyBytes || bytes > kBytes - used_bytes_) return nullptr;
  void* room = static_cast<std::byte*>(block_) + used_bytes_;
  used_bytes_ += RoundUp(bytes, GS_BLOCK_ALIGNMENT);
  return room;
}

}  // namespace gs::lowering
