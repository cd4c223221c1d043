// A file's bytes, or some of them, at one address.
#pragma once

#include <functional>
#include <memory>

#include "support/open_file.hpp"

namespace gs::lowering {

enum class FileAccess {
  kCopy,  // The process depends on the file only while it reads it.
  kMap,   // Processes share one copy, and whoever writes into the file changes or ends them all.
};

class FileImage {
 public:
  enum class Kind { kCopy, kMapping, kCallers };

  // A copy is aligned to GS_BLOCK_ALIGNMENT.
  FileImage(size_t size, const std::function<void(std::span<std::byte>)>& fill);
  FileImage(const OpenFile& file, FileAccess access);
  explicit FileImage(Bytes callers) : bytes_(callers), kind_(Kind::kCallers) {}

  Bytes bytes() const { return bytes_; }
  Kind kind() const { return kind_; }

  // Says that a part will not be read again soon. Only a mapping can give it back.
  void Evict(Bytes part) const;

 private:
  std::span<std::byte> Allocate(size_t size);
  void OwnPages(void* address, size_t size);

  std::shared_ptr<void> memory_;
  Bytes bytes_;
  Kind kind_ = Kind::kCopy;
};

}  // namespace gs::lowering
