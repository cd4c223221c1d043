// A regular file that is open for reading.
#pragma once

#include <sys/stat.h>

#include <string>

#include "support/bytes.hpp"

namespace gs::lowering {

class OpenFile {
 public:
  explicit OpenFile(const std::string& path);
  ~OpenFile();
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  int descriptor() const { return descriptor_; }
  struct stat Status() const;

  // False if the file ends first.
  bool Read(size_t offset, std::span<std::byte> out) const;

 private:
  explicit OpenFile(int descriptor);

  int descriptor_;
};

[[noreturn]] void FailOnFile(const char* action);

}  // namespace gs::lowering
