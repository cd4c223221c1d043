// The command's hold on standard output.
#pragma once

#include <cstdio>
#include <string>

namespace gs::framework {

class StandardOutput {
 public:
  // From now on, what anyone else prints there goes to standard error.
  void Reserve();

  // Throws if the text cannot be written, as on a full disk.
  void Write(const std::string& text) const;

  // For text that comes while the work goes on, which a reader that has left must not end. If it
  // cannot be written, the result is false, and the next Write fails in its place.
  bool TryWrite(const std::string& text);

 private:
  bool Put(const std::string& text) const;

  std::FILE* stream_ = stdout;
  std::string unwritten_;
};

}  // namespace gs::framework
