// The command's hold on standard output.
#include "command/standard_output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "gearshift/cpp/error.hpp"
#include "gearshift/io/printable.hpp"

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
  const std::string shown = PrintableLines(text);
  const size_t written = std::fwrite(shown.data(), 1, shown.size(), stream_);
  if (written != shown.size() || std::fflush(stream_) != 0) FailToPrint();
}

}  // namespace gs::framework
