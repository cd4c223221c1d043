// A deadline for calls that cannot be interrupted.
#include "comm/watchdog.hpp"

#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace gs::distributed {
namespace {

// The watchdog looks at intervals, so that arming it wakes no thread.
constexpr std::chrono::milliseconds kWatchInterval{100};
// Time for a sound call to return, so that the interruption takes its ordinary course.
constexpr Seconds kGraceAfterInterrupt{1};

}  // namespace

void EndJob(const std::string& message, int exit_status) {
  // The host's log may be buffered, or gone already.
  std::fprintf(stderr, "gearshift: %s\n", message.c_str());
  std::_Exit(exit_status);
}

Watchdog::Watchdog(Seconds deadline, const gs_host* host)
    : deadline_(deadline),
      host_(host),
      thread_([this](const std::stop_token& stop) { Watch(stop); }) {}

void Watchdog::Arm(std::function<std::string()> explain) {
  const std::lock_guard lock(mutex_);
  explain_ = std::move(explain);
  since_ = std::chrono::steady_clock::now();
}

void Watchdog::Watch(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!stopped_.wait_for(lock, stop, kWatchInterval, [&] { return stop.stop_requested(); })) {
    if (!explain_) continue;
    const Seconds blocked = std::chrono::steady_clock::now() - since_;
    if (blocked > deadline_) EndJob(explain_());
    if (blocked > kGraceAfterInterrupt && host_ != nullptr && host_->is_cancelled(host_) != 0) {
      EndJob("interrupted", 128 + SIGINT);
    }
  }
}

}  // namespace gs::distributed
