// Takes the GIL now and then during a long run, to see whether the run is still wanted.
#include "interruption.hpp"

#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "gearshift/cpp/error.hpp"

namespace gs::python {
namespace {

constexpr std::chrono::milliseconds kShortestPause{20};
constexpr std::chrono::milliseconds kLongestPause{250};
// Busy Python threads make a run wait for the GIL. It then asks less often.
constexpr int kPausePerWait = 50;

// Good to a few milliseconds, and several times as quick to read as steady_clock.
std::chrono::nanoseconds CoarseNow() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

bool HandlesSignals() { return gettid() == getpid(); }

}  // namespace

int32_t InterruptibleRun::Poll(void* self) noexcept {
  if (IsExiting()) return 1;
  auto& run = *static_cast<InterruptibleRun*>(self);
  const std::chrono::nanoseconds now = CoarseNow();
  if (now < run.next_asking_) return 0;

  std::chrono::nanoseconds waited{};
  const bool has_just_begun = run.next_asking_.count() == 0;
  // A thread that asks for the GIL of an interpreter that is ending never comes back.
  if (!has_just_begun && Py_IsInitialized() != 0 &&
      (!run.run_options_.is_none() || HandlesSignals())) {
    run.AskInterpreter();
    waited = CoarseNow() - now;
  }
  run.next_asking_ =
      now + waited +
      std::clamp<std::chrono::nanoseconds>(kPausePerWait * waited, kShortestPause, kLongestPause);
  return run.reason_ ? 1 : 0;
}

// Python's signal handlers run here, so the run goes on after one that raises nothing.
void InterruptibleRun::AskInterpreter() noexcept {
  unlocked_->Lock();
  try {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    ThrowIfTerminated();
  } catch (...) {
    reason_ = std::current_exception();
  }
  unlocked_->Unlock();
}

void InterruptibleRun::ThrowIfTerminated() const {
  if (run_options_.is_none()) return;
  if (nb::bool_(nb::getattr(run_options_, "terminate", nb::none()))) {
    Fail(GS_CANCELLED, "the run was stopped, because the terminate flag of its RunOptions is set");
  }
}

}  // namespace gs::python
