// The command's hold on standard output.
#include "command/standard_output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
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
  if (!Put(unwritten_ + text)) FailToPrint();
}

bool StandardOutput::TryWrite(const std::string& text) {
  sigset_t broken_pipe{};
  sigset_t before{};
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  if (!unwritten_.empty() || !Put(text)) {
    unwritten_ += text;
    const timespec at_once{};
    sigtimedwait(&broken_pipe, nullptr, &at_once);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return unwritten_.empty();
}

bool StandardOutput::Put(const std::string& text) const {
  const std::string shown = PrintableLines(text);
  const size_t written = std::fwrite(shown.data(), 1, shown.size(), stream_);
  return written == shown.size() && std::fflush(stream_) == 0;
}

}  // namespace gs::framework
