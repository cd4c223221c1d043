#include "step/pid_file.hpp"

#include <unistd.h>

#include <fstream>

#include "gearshift/cpp/error.hpp"
#include "gearshift/io/files.hpp"

namespace gs::serve {

PidFile::PidFile(std::string path) : path_(std::move(path)) {
  if (!path_.empty()) ReplaceFile(path_, {StrCat(getpid(), '\n')});
}

// A server that has started since may have written its own.
PidFile::~PidFile() {
  if (IsFile(path_) && Read(path_) == getpid()) unlink(path_.c_str());
}

std::optional<pid_t> PidFile::Read(const std::string& path) {
  pid_t process = 0;
  std::ifstream(path) >> process;
  return process > 0 ? std::optional(process) : std::nullopt;
}

}  // namespace gs::serve
