// Private memory that is page-aligned, starts at zero, and costs nothing until it is touched.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>
#include <new>

namespace gs::distributed {

struct UnmapPages {
  void operator()(std::byte* pages) const { munmap(pages, bytes); }

  size_t bytes = 0;
};
using Pages = std::unique_ptr<std::byte, UnmapPages>;

inline Pages MapPages(size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<std::byte*>(pages), {bytes}};
}

}  // namespace gs::distributed
