// The three ways in which Python stops a run: RunOptions.terminate, a signal, and its own exit.
#pragma once

#include <chrono>
#include <exception>

#include "gearshift/memory.h"
#include "interpreter.hpp"

namespace gs::python {

// One run's time without the GIL.
class InterruptibleRun {
 public:
  // run_options is None, or any object, which may have the attribute `terminate`.
  explicit InterruptibleRun(nb::handle run_options) : run_options_(run_options) {}

  // Calls run(const gs_run_memory&). If Python stopped it, throws the reason.
  template <typename Run>
  void Call(const Run& run) {
    ThrowIfTerminated();
    try {
      WithoutGil unlocked;
      unlocked_ = &unlocked;
      run({.struct_size = sizeof(gs_run_memory), .is_cancelled = Poll, .cancel_context = this});
    } catch (...) {
      if (reason_) std::rethrow_exception(reason_);
      throw;
    }
  }

 private:
  static int32_t Poll(void* self) noexcept;
  void AskInterpreter() noexcept;
  void ThrowIfTerminated() const;

  nb::handle run_options_;
  WithoutGil* unlocked_ = nullptr;
  std::chrono::nanoseconds next_asking_{};
  std::exception_ptr reason_;
};

}  // namespace gs::python
