// --pid-file: tells others which process to signal, for as long as it is there to hear it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace gs::serve {

class PidFile {
 public:
  // An empty path is none.
  explicit PidFile(std::string path);
  PidFile(const PidFile&) = delete;
  PidFile& operator=(const PidFile&) = delete;
  ~PidFile();

  static std::optional<pid_t> Read(const std::string& path);

 private:
  std::string path_;
};

}  // namespace gs::serve
