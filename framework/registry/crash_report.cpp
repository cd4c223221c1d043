// Turns a crash in a plugin's start or end into a message and an exit status.
#include "registry/crash_report.hpp"

#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <mutex>

#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/exit_status.hpp"

namespace gs::framework {
namespace {

constexpr std::pair<int, std::string_view> kFatalSignals[] = {
    {SIGSEGV, "crashed (SIGSEGV)"},
    {SIGBUS, "crashed (SIGBUS)"},
    {SIGILL, "crashed (SIGILL)"},
    {SIGFPE, "crashed (SIGFPE)"},
    {SIGTRAP, "crashed (SIGTRAP)"},
    {SIGABRT, "crashed (SIGABRT: abort, or an uncaught exception)"}};

bool reports_enabled = false;
thread_local const CrashReport* innermost_report = nullptr;

// They stand only while a report lives, since MPI and the sanitizers want these signals too.
class SignalHandlers {
 public:
  void Take(void (*handler)(int)) {
    const std::lock_guard lock(mutex_);
    if (users_++ > 0) return;
    struct sigaction action{};
    action.sa_handler = handler;
    action.sa_flags = SA_ONSTACK;
    for (size_t i = 0; i < former_.size(); ++i) {
      sigaction(kFatalSignals[i].first, &action, &former_[i]);
    }
  }

  // One that the plugin has installed meanwhile stays.
  void GiveBack(void (*handler)(int)) {
    const std::lock_guard lock(mutex_);
    if (--users_ > 0) return;
    for (size_t i = 0; i < former_.size(); ++i) {
      struct sigaction current{};
      sigaction(kFatalSignals[i].first, &former_[i], &current);
      if (current.sa_handler != handler) sigaction(kFatalSignals[i].first, &current, nullptr);
    }
  }

 private:
  std::mutex mutex_;
  int users_ = 0;
  std::array<struct sigaction, std::size(kFatalSignals)> former_{};
};

SignalHandlers signal_handlers;

// A handler cannot run on a stack that has overflowed.
void ProvideSpareStack() {
  static std::array<char, 64 << 10> bytes;
  stack_t stack{};
  if (sigaltstack(nullptr, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0) return;
  stack = {.ss_sp = bytes.data(), .ss_size = bytes.size()};
  sigaltstack(&stack, nullptr);
}

}  // namespace

std::string_view DescribeSignal(int signal) {
  for (const auto& [number, text] : kFatalSignals) {
    if (number == signal) return text;
  }
  return "was ended by a signal";
}

std::string CrashAdvice(const std::string& path) {
  return StrCat("remove it, or install it again; `gearshift plugins check ", path, "` tells more");
}

void CrashReport::Enable() {
  reports_enabled = true;
  ProvideSpareStack();
  std::atexit([] {
    if (innermost_report != nullptr) innermost_report->End("called exit");
  });
}

CrashReport::CrashReport(const std::string& path, std::string_view stage) {
  if (!reports_enabled) return;
  opening_ = StrCat("error: plugin ", path, ": it ");
  ending_ = StrCat(' ', stage, "; ", CrashAdvice(path), '\n');
  outer_ = innermost_report;
  innermost_report = this;
  signal_handlers.Take(OnSignal);
}

CrashReport::~CrashReport() {
  if (!reports_enabled) return;
  signal_handlers.GiveBack(OnSignal);
  innermost_report = outer_;
}

void CrashReport::OnSignal(int signal) {
  if (innermost_report != nullptr) innermost_report->End(DescribeSignal(signal));
  // Another thread's fault, which says nothing of the plugin.
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void CrashReport::End(std::string_view event) const {
  for (const std::string_view piece : std::array<std::string_view, 3>{opening_, event, ending_}) {
    if (write(STDERR_FILENO, piece.data(), piece.size()) < 0) break;
  }
  _exit(kExitFailed);
}

}  // namespace gs::framework
