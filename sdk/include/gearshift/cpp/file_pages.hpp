// Keeps a mapped file out of a process's resident memory.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace gs {

// The part stays readable. It must lie in a read-only mapping of a file: other memory, and its
// neighbours on the same pages, would be erased.
inline void EvictFilePages(std::span<const std::byte> part) {
  static const auto kPageBytes = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  if (part.size() < kPageBytes) return;
  const size_t lead = reinterpret_cast<uintptr_t>(part.data()) % kPageBytes;
  madvise(const_cast<std::byte*>(part.data() - lead), part.size() + lead, MADV_DONTNEED);
}

}  // namespace gs
