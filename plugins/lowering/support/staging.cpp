#include "support/staging.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "gearshift/cpp/error.hpp"
#include "support/aligned_bytes.hpp"

namespace gs::lowering {
namespace {

size_t InWholePages(size_t bytes) { return RoundUp(bytes, static_cast<size_t>(getpagesize())); }

}  // namespace

std::span<std::byte> Staging::Take(size_t bytes) {
  if (bytes > pages_.size()) {
    ShrinkTo(0);
    constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, kFlags, -1, 0);
    if (start == MAP_FAILED) Fail(GS_OUT_OF_MEMORY, "cannot allocate ", bytes, " bytes");
    pages_ = {static_cast<std::byte*>(start), InWholePages(bytes)};
  }
  return pages_.first(bytes);
}

void Staging::ShrinkTo(size_t bytes) {
  const size_t kept = InWholePages(bytes);
  if (kept >= pages_.size()) return;
  munmap(&pages_[kept], pages_.size() - kept);
  pages_ = pages_.first(kept);
}

}  // namespace gs::lowering
