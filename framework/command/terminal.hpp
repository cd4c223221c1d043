// The command's hold on its process: standard output and Ctrl-C.
#pragma once

#include <atomic>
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

// While it lives, the first Ctrl-C sets the flag, and a second ends the process.
class InterruptHandler {
 public:
  explicit InterruptHandler(std::atomic<bool>& flag);
  ~InterruptHandler();
  InterruptHandler(const InterruptHandler&) = delete;
  InterruptHandler& operator=(const InterruptHandler&) = delete;
};

}  // namespace gs::framework
