// The handlers that run around a fork.
#include "fork_safety.hpp"

#include <pthread.h>

#include <condition_variable>
#include <memory>
#include <unordered_set>

namespace gs::hybrid {
namespace {

struct Forks {
  std::mutex mutex;  // Guards all below, and is held across a fork.
  std::condition_variable changed;
  size_t delaying_threads = 0;
  size_t waiting_forks = 0;
  std::unordered_set<std::mutex*> mutexes;
};

// Never destroyed, since a program may end its manager from a static destructor.
Forks& forks = *new Forks;

thread_local size_t own_delays = 0;

void BeforeFork() {
  std::unique_lock lock(forks.mutex);
  ++forks.waiting_forks;
  forks.changed.wait(lock, [] { return forks.delaying_threads == (own_delays > 0 ? 1 : 0); });
  --forks.waiting_forks;
  for (std::mutex* mutex : forks.mutexes) mutex->lock();
  lock.release();
}

void AfterFork() {
  for (std::mutex* mutex : forks.mutexes) mutex->unlock();
  forks.changed.notify_all();
  forks.mutex.unlock();
}

void AfterForkInChild() {
  forks.waiting_forks = 0;
  std::construct_at(&forks.changed);  // The old one would wait for its waiters, who are gone.
  AfterFork();
}

[[maybe_unused]] const int kRegistered = pthread_atfork(BeforeFork, AfterFork, AfterForkInChild);

}  // namespace

DelayForks::DelayForks() {
  if (own_delays++ > 0) return;
  std::unique_lock lock(forks.mutex);
  forks.changed.wait(lock, [] { return forks.waiting_forks == 0; });
  ++forks.delaying_threads;
}

DelayForks::~DelayForks() {
  if (--own_delays > 0) return;
  const std::lock_guard lock(forks.mutex);
  --forks.delaying_threads;
  forks.changed.notify_all();
}

ForkSafeMutex::ForkSafeMutex() {
  const std::lock_guard lock(forks.mutex);
  forks.mutexes.insert(this);
}

ForkSafeMutex::~ForkSafeMutex() {
  const std::lock_guard lock(forks.mutex);
  forks.mutexes.erase(this);
}

}  // namespace gs::hybrid
