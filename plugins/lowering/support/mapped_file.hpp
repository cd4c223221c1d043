// A read-only view of a whole file. Pages are read when they are first touched.
// Content that a caller supplies can stand in for the file.
#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace gs::lowering {

using Bytes = std::span<const std::byte>;

class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  explicit MappedFile(Bytes borrowed) : bytes_(borrowed) {}
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  Bytes bytes() const { return bytes_; }

  // Only a mapping's pages may be evicted: the caller's memory would be erased.
  bool is_mapping() const { return is_mapping_; }

 private:
  Bytes bytes_;
  bool is_mapping_ = false;
};

}  // namespace gs::lowering
