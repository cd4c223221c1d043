// A model's file, or its external data, which anybody may rewrite at any time.
//
// A load reads it in parts, and some parts more than once, so that it never holds the whole file
// beside the packed weights. Each block's hash is noted when it is first read, and every later
// read must match. So all that is made from the file, a cache's key too, comes from the same bytes.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "support/byte_source.hpp"

namespace gs::lowering {

// Thread-safe.
class SourceFile final : public ByteSource {
 public:
  SourceFile(const std::string& path, FileAccess access);
  explicit SourceFile(Bytes callers);

  size_t size() const override { return size_; }
  std::shared_ptr<const FileImage> image() const override { return image_; }

  // IO_ERROR, naming the file, if these bytes are gone or are not what they were.
  void Read(size_t offset, std::span<std::byte> out) const override;

  // The number of threads does not change it.
  Digest DigestOfAll(size_t thread_limit) const;

  // IO_ERROR unless all that has been read is one version of the file.
  void RequireUnchanged() const;

 private:
  std::shared_ptr<const OpenFile> Opened() const;
  void ReadBlocks(const OpenFile& file, size_t offset, std::span<std::byte> out) const;
  void ReadAllAgain() const;
  [[noreturn]] void FailAsChanged() const;

  std::string path_;  // Empty if it is the caller's memory.
  std::shared_ptr<const OpenFile> file_;
  struct stat at_first_{};
  bool was_fresh_ = false;
  size_t size_;
  std::shared_ptr<const FileImage> image_;
  mutable std::vector<std::atomic<uint64_t>> hashes_;  // 0 until the block is read.
  mutable std::atomic<bool> has_news_ = false;         // Blocks read since the last comparison.
  mutable std::atomic<bool> has_changed_ = false;
  mutable std::mutex comparing_;
};

}  // namespace gs::lowering
