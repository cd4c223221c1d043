// What lets the child of a fork go on with its parent's models. Runs never hold a fork up, since
// one may not end. The child simply never sees the executors of those that were under way.
#pragma once

#include <pthread.h>

#include <condition_variable>
#include <memory>
#include <mutex>
#include <unordered_set>

namespace gs {
namespace internal {

// Each plugin has its own, with the handlers that run around a fork.
struct Forks {
  // Never destroyed, since a program may end its models from a static destructor.
  static Forks& Get() {
    static Forks& forks = *new Forks;
    return forks;
  }

  static void Before() {
    Forks& forks = Get();
    std::unique_lock lock(forks.mutex);
    ++forks.waiting_forks;
    forks.changed.wait(lock, [&] { return forks.delaying_threads == (own_delays > 0 ? 1 : 0); });
    --forks.waiting_forks;
    for (std::mutex* each : forks.mutexes) each->lock();
    lock.release();
  }

  static void After() {
    Forks& forks = Get();
    for (std::mutex* each : forks.mutexes) each->unlock();
    forks.changed.notify_all();
    forks.mutex.unlock();
  }

  static void AfterInChild() {
    Get().waiting_forks = 0;
    std::construct_at(&Get().changed);  // The old one would wait for its waiters, who are gone.
    After();
  }

  static inline thread_local size_t own_delays = 0;

  std::mutex mutex;  // Guards all below, and is held across a fork.
  std::condition_variable changed;
  size_t delaying_threads = 0;
  size_t waiting_forks = 0;
  std::unordered_set<std::mutex*> mutexes;
};

inline const int kForkHandlers = pthread_atfork(Forks::Before, Forks::After, Forks::AfterInChild);

}  // namespace internal

// A fork by another thread waits until this ends. It is for loading, which takes locks all over the
// process: the host's, the compiler's, and those of their libraries.
class DelayForks {
 public:
  DelayForks() {
    if (internal::Forks::own_delays++ > 0) return;
    std::unique_lock lock(forks_.mutex);
    forks_.changed.wait(lock, [&] { return forks_.waiting_forks == 0; });
    ++forks_.delaying_threads;
  }

  ~DelayForks() {
    if (--internal::Forks::own_delays > 0) return;
    const std::lock_guard lock(forks_.mutex);
    --forks_.delaying_threads;
    forks_.changed.notify_all();
  }

  DelayForks(const DelayForks&) = delete;
  DelayForks& operator=(const DelayForks&) = delete;

 private:
  internal::Forks& forks_ = internal::Forks::Get();
};

// A fork takes it first, so the child finds it free, and what it guards whole. While you hold one,
// do not lock, make or end another, nor a DelayForks.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex() {
    const std::lock_guard guard(internal::Forks::Get().mutex);
    internal::Forks::Get().mutexes.insert(this);
  }

  ~ForkSafeMutex() {
    const std::lock_guard guard(internal::Forks::Get().mutex);
    internal::Forks::Get().mutexes.erase(this);
  }
};

}  // namespace gs
