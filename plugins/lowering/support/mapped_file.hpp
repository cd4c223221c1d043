// A read-only view of a whole file. Pages are read when they are first touched.
#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace gs::lowering {

using Bytes = std::span<const std::byte>;

class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  Bytes bytes() const { return bytes_; }

 private:
  Bytes bytes_;
};

}  // namespace gs::lowering
