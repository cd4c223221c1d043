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

 private:
  std::FILE* stream_ = stdout;
};

}  // namespace gs::framework
