// The command's hold on its process: standard output and Ctrl-C.
#include "command/terminal.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "gearshift/cpp/error.hpp"

namespace gs::framework {
namespace {

std::atomic<std::atomic<bool>*> interrupt_flag = nullptr;

void OnInterrupt(int /*signal*/) {
  if (std::atomic<bool>* flag = interrupt_flag) *flag = true;
  constexpr std::string_view kNotice = "\nstopping; press Ctrl-C again to end at once\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kNotice.data(), kNotice.size());
}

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

InterruptHandler::InterruptHandler(std::atomic<bool>& flag) {
  interrupt_flag = &flag;
  struct sigaction action{};
  action.sa_handler = OnInterrupt;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
}

InterruptHandler::~InterruptHandler() {
  std::signal(SIGINT, SIG_DFL);
  interrupt_flag = nullptr;
}

}  // namespace gs::framework
