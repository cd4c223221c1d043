// What lets the child of a fork go on with its parent's graphs. Runs never hold a fork up, since
// one may not end. The child simply never sees the executors of those that were under way.
#pragma once

#include <mutex>

namespace gs::hybrid {

// A fork by another thread waits until this ends. It is for loading, which takes locks all over the
// process: the host's, the compiler's, and those of their libraries.
class DelayForks {
 public:
  DelayForks();
  DelayForks(const DelayForks&) = delete;
  DelayForks& operator=(const DelayForks&) = delete;
  ~DelayForks();
};

// A fork takes it first, so the child finds it free, and what it guards whole. While you hold one,
// do not lock, make or end another, nor a DelayForks.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex();
  ~ForkSafeMutex();
};

}  // namespace gs::hybrid
