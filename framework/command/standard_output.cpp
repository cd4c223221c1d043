// The command's hold on standard output.
#include "command/standard_output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "gearshift/cpp/error.hpp"

namespace gs::framework {
namespace {

[[noreturn]] void FailToPrint() {
  Fail(GS_IO_ERROR, "cannot write to standard output: ", std::strerror(errno));
}

}  // namespace

void StandardOutput::Reserve() {
  stream_ = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "w");
  if (stream_ == nullptr) FailToPrint();
  dup2(STDERR_FILENO, STDOUT_FILENO);
}

void StandardOutput::Write(const std::string& text) const {
  const size_t written = std::fwrite(text.data(), 1, text.size(), stream_);
  if (written != text.size() || std::fflush(stream_) != 0) FailToPrint();
}

}  // namespace gs::framework
