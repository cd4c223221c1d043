#include "step/stop_signals.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <mutex>

namespace gs::serve {
namespace {

std::atomic<int> first_signal;
std::atomic<bool> is_signal_repeated;
std::atomic<bool> has_parent_signalled;

std::mutex handlers_mutex;
int handler_users = 0;
struct sigaction earlier_sigterm;
struct sigaction earlier_sigint;

void NoteSignal(int signal, siginfo_t* origin, void* /*context*/) {
  if (origin->si_code == SI_USER && origin->si_pid == getppid()) has_parent_signalled = true;
  int none = 0;
  if (!first_signal.compare_exchange_strong(none, signal) && signal == SIGINT) {
    is_signal_repeated = true;
  }
}

}  // namespace

StopSignals::StopSignals() {
  const std::scoped_lock lock(handlers_mutex);
  if (handler_users++ > 0) return;
  first_signal = 0;
  is_signal_repeated = false;
  has_parent_signalled = false;
  struct sigaction action{};
  action.sa_sigaction = NoteSignal;
  action.sa_flags = SA_RESTART | SA_SIGINFO;
  sigaction(SIGTERM, &action, &earlier_sigterm);
  sigaction(SIGINT, &action, &earlier_sigint);
}

StopSignals::~StopSignals() {
  const std::scoped_lock lock(handlers_mutex);
  if (--handler_users > 0) return;
  sigaction(SIGTERM, &earlier_sigterm, nullptr);
  sigaction(SIGINT, &earlier_sigint, nullptr);
}

int StopSignals::received() const { return first_signal; }
bool StopSignals::is_impatient() const { return is_signal_repeated; }
bool StopSignals::is_from_parent() const { return has_parent_signalled; }

}  // namespace gs::serve
