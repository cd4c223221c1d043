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
void* __libc_malloc(size_t bytes);
void* __libc_calloc(size_t count, size_t bytes);
void* __libc_realloc(void* block, size_t bytes);
void* __libc_memalign(size_t alignment, size_t bytes);
// NOLINTEND(bugprone-reserved-identifier)

void* malloc(size_t bytes) noexcept { return Counted(__libc_malloc(bytes)); }
void* calloc(size_t count, size_t bytes) noexcept { return Counted(__libc_calloc(count, bytes)); }
void* realloc(void* block, size_t bytes) noexcept { return Counted(__libc_realloc(block, bytes)); }

void* memalign(size_t alignment, size_t bytes) noexcept {
  return Counted(__libc_memalign(alignment, bytes));
}

void* aligned_alloc(size_t alignment, size_t bytes) noexcept { return memalign(alignment, bytes); }

int posix_memalign(void** out, size_t alignment, size_t bytes) noexcept {
  *out = memalign(alignment, bytes);
  return *out != nullptr ? 0 : ENOMEM;
}
}
#pragma GCC visibility pop
#endif

}  // namespace gs::testing
