// A deadline for calls that cannot be interrupted.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "comm/settings.hpp"
#include "gearshift/host.h"

namespace gs::distributed {

// Prints the message and leaves without finalizing MPI, upon which mpirun ends the other ranks.
[[noreturn]] void EndJob(const std::string& message, int exit_status = 1);

class Watchdog {
 public:
  // With a host, a call that stays blocked after Ctrl-C ends the job too.
  Watchdog(Seconds deadline, const gs_host* host);

  // Ends the job if call outlasts the deadline. explain makes the message, on another thread.
  template <typename Call, typename Explain>
  decltype(auto) Run(const Call& call, const Explain& explain) {
    const Armed armed(*this, std::cref(explain));
    return call();
  }

 private:
  class Armed {
   public:
    Armed(Watchdog& watchdog, std::function<std::string()> explain) : watchdog_(watchdog) {
      watchdog_.Arm(std::move(explain));
    }
    Armed(const Armed&) = delete;
    Armed& operator=(const Armed&) = delete;
    ~Armed() { watchdog_.Arm(nullptr); }

   private:
    Watchdog& watchdog_;
  };

  void Arm(std::function<std::string()> explain);
  void Watch(const std::stop_token& stop);

  Seconds deadline_;
  const gs_host* host_;
  std::mutex mutex_;
  std::condition_variable_any stopped_;
  std::function<std::string()> explain_;  // Empty between calls.
  std::chrono::steady_clock::time_point since_;
  std::jthread thread_;
};

}  // namespace gs::distributed
