// Whole pages of memory.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

namespace gs::distributed {

struct UnmapPages {
  void operator()(std::byte* pages) const { munmap(pages, bytes); }

  size_t bytes = 0;
};
using Pages = std::unique_ptr<std::byte, UnmapPages>;

// Private memory that starts at zero, and costs nothing until it is touched.
inline Pages MapPages(size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<std::byte*>(pages), {bytes}};
}

// False if the system has no room for these mapped bytes, which a first write would learn by
// SIGBUS.
inline bool CommitPages(std::byte* start, size_t bytes) {
  const size_t lead = reinterpret_cast<uintptr_t>(start) % getpagesize();
  // Linux before 5.14 does not know the advice.
  return madvise(start - lead, lead + bytes, MADV_POPULATE_WRITE) == 0 || errno == EINVAL;
}

}  // namespace gs::distributed
