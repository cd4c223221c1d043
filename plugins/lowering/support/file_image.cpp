#include "support/file_image.hpp"

#include <sys/mman.h>

#include <cstdlib>

#include "gearshift/backend.h"
#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/file_pages.hpp"

namespace gs::lowering {

FileImage::FileImage(size_t size, const std::function<void(std::span<std::byte>)>& fill) {
  fill(Allocate(size));
}

FileImage::FileImage(const OpenFile& file, FileAccess access) {
  const auto size = static_cast<size_t>(file.Status().st_size);
  if (access == FileAccess::kCopy || size == 0) {
    Require(file.Read(0, Allocate(size)), "it is cut short");
    return;
  }
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (address == MAP_FAILED) FailOnFile("map");
  OwnPages(address, size);
  bytes_ = {static_cast<const std::byte*>(address), size};
  kind_ = Kind::kMapping;
}

void FileImage::Evict(Bytes part) const {
  if (kind_ == Kind::kMapping) EvictFilePages(part);
}

// Page faults cost more than the copy itself. The heap avoids them by reuse, and a large block
// takes all its pages at once. They are not huge pages: a virtual machine gives those back to its
// host when they are free, and a load that needs them again takes up to eight times as long.
std::span<std::byte> FileImage::Allocate(size_t size) {
  constexpr size_t kLargeBytes = size_t{2} << 20;
  constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
  const bool is_large = size >= kLargeBytes;
  size_t room = size + GS_BLOCK_ALIGNMENT;
  // Not aligned_alloc, which cannot reuse a freed block of the same size.
  void* start =
      is_large ? mmap(nullptr, room, PROT_READ | PROT_WRITE, kFlags, -1, 0) : std::malloc(room);
  if (start == nullptr || start == MAP_FAILED)
    Fail(GS_OUT_OF_MEMORY, "cannot allocate ", size, " bytes");
  if (is_large) {
    OwnPages(start, room);
  } else {
    memory_.reset(start, std::free);
  }
  std::align(GS_BLOCK_ALIGNMENT, size, start, room);
  const std::span block(static_cast<std::byte*>(start), size);
  bytes_ = block;
  return block;
}

void FileImage::OwnPages(void* address, size_t size) {
  memory_.reset(address, [size](void* pages) { munmap(pages, size); });
}

}  // namespace gs::lowering
