// A program's own malloc takes the place of the C library's for the whole process, and operator new
// calls it. These count, then hand over to glibc.
#include "support/heap_counter.hpp"

#include <atomic>
#include <cerrno>
#include <cstddef>

namespace gs::testing {
namespace {
std::atomic<uint64_t> allocation_count;
}

uint64_t HeapCounter::Total() { return allocation_count; }

#if defined(SANITIZED) || !defined(__GLIBC__)
bool HeapCounter::available() { return false; }
#else
bool HeapCounter::available() { return true; }

namespace {
void* Counted(void* block) {
  allocation_count.fetch_add(1, std::memory_order_relaxed);
  return block;
}
}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// NOLINTBEGIN(bugprone-reserved-identifier): glibc exports its allocator under these names.
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t nmemb, size_t size);
void* __libc_realloc(void* ptr, size_t size);
void* __libc_memalign(size_t alignment, size_t size);
// NOLINTEND(bugprone-reserved-identifier)

void* malloc(size_t size) noexcept { return Counted(__libc_malloc(size)); }
void* calloc(size_t nmemb, size_t size) noexcept { return Counted(__libc_calloc(nmemb, size)); }
void* realloc(void* ptr, size_t size) noexcept { return Counted(__libc_realloc(ptr, size)); }

void* memalign(size_t alignment, size_t size) noexcept {
  return Counted(__libc_memalign(alignment, size));
}

void* aligned_alloc(size_t alignment, size_t size) noexcept { return memalign(alignment, size); }

int posix_memalign(void** memptr, size_t alignment, size_t size) noexcept {
  *memptr = memalign(alignment, size);
  return *memptr != nullptr ? 0 : ENOMEM;
}
}
#pragma GCC visibility pop
#endif

}  // namespace gs::testing
