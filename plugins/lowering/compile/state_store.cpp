#include "compile/state_store.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <vector>

namespace gs::lowering {
namespace {

// Fresh pages read as zeros, and take no memory until they are written.
std::shared_ptr<void> MapZeros(size_t bytes) {
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) Fail(GS_OUT_OF_MEMORY, "cannot allocate ", bytes, " bytes");
  // A cache fills from its start, and a huge page for each layer would dwarf a short text's keys.
  // Further on, the last huge page adds at most an eighth. This is only advice.
  constexpr size_t kSmallPagesBytes = size_t{16} << 20;
  madvise(block, std::min(bytes, kSmallPagesBytes), MADV_NOHUGEPAGE);
  if (bytes > kSmallPagesBytes) {
    madvise(static_cast<std::byte*>(block) + kSmallPagesBytes, bytes - kSmallPagesBytes,
            MADV_HUGEPAGE);
  }
  return {block, [bytes](void* mapped) { munmap(mapped, bytes); }};
}

std::shared_ptr<void> AllocateZeros(const Device& device, size_t bytes) {
  constexpr size_t kPieceBytes = size_t{1} << 20;
  const auto release = [&device, bytes](void* handle) { device.Release(handle, bytes); };
  std::shared_ptr<void> block(device.Allocate(bytes), release);
  const Stream stream(device);
  if (device.abilities().Has(Ability::kFill)) {
    Check(device.abilities()->fill(stream.get(), {block.get(), 0}, bytes, 0));
    stream.Synchronize();
    return block;
  }
  const std::vector<std::byte> zeros(std::min(bytes, kPieceBytes));
  for (size_t done = 0; done < bytes; done += zeros.size()) {
    stream.Upload(zeros.data(), std::min(zeros.size(), bytes - done), {block.get(), done});
    stream.Synchronize();
  }
  return block;
}

}  // namespace

gs_memory StateStore::Obtain(const Value& state, const Device& device) {
  const size_t bytes = ByteSize(state.type, state.shape);
  const std::lock_guard lock(mutex_);
  auto found = blocks_.find(state.name);
  if (found == blocks_.end()) {
    const auto allocate = [&] {
      return &device == &devices_.cpu() ? MapZeros(bytes) : AllocateZeros(device, bytes);
    };
    const Block fresh{&device, bytes, WithContext(allocate, "state '", state.name, "'")};
    found = blocks_.emplace(state.name, fresh).first;
  }
  const Block& block = found->second;
  Require(block.bytes == bytes, "state '", state.name, "' has two sizes");
  RequireSupport(block.device == &device, "state '", state.name, "' lies on backend ",
                 block.device->backend_name(), ", but for these shapes its node runs on ",
                 device.backend_name());
  return {block.handle.get(), 0};
}

}  // namespace gs::lowering
