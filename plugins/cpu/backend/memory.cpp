// Small blocks come from the heap, and large ones from mappings of their own.
#include "backend/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

#include "gearshift/backend.h"
#include "gearshift/cpp/tensor.hpp"
#include "interval.hpp"

namespace gs::cpu {
namespace {

void* MapHugePages(size_t bytes) {
  // mmap aligns only to small pages, so map more, and give back both ends.
  bytes = RoundUp(bytes, static_cast<size_t>(sysconf(_SC_PAGESIZE)));
  void* mapping = mmap(nullptr, bytes + kHugePageBytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const auto address = reinterpret_cast<uintptr_t>(mapping);
  const size_t lead = RoundUp(address, kHugePageBytes) - address;
  char* block = static_cast<char*>(mapping) + lead;
  if (lead > 0) munmap(mapping, lead);
  munmap(block + bytes, kHugePageBytes - lead);
  madvise(block, bytes, MADV_HUGEPAGE);  // Only advice: small pages work too.
  return block;
}

}  // namespace

void* AllocateBlock(size_t bytes) {
  void* block = nullptr;
  if (bytes < kHugePageBytes) {
    block = std::aligned_alloc(GS_BLOCK_ALIGNMENT, RoundUp(bytes, GS_BLOCK_ALIGNMENT));
  } else if (bytes <= kMaxTensorBytes) {
    block = MapHugePages(bytes);
  }
  if (block == nullptr) Fail(GS_OUT_OF_MEMORY, "cannot allocate ", bytes, " bytes");
  return block;
}

void ReleaseBlock(void* block, size_t bytes) {
  if (bytes < kHugePageBytes) {
    std::free(block);
  } else {
    munmap(block, bytes);
  }
}

}  // namespace gs::cpu
