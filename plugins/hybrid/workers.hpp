// A first-in, first-out queue served by a bounded number of threads, which start when needed.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace gs::hybrid {

class Workers {
 public:
  explicit Workers(size_t limit) : limit_(limit) {}
  ~Workers();  // Finishes the queue first.

  // The job must not throw. It is run and destroyed with no lock held. If this throws, it never
  // runs.
  void Submit(std::function<void()> job);

 private:
  void Serve();

  const size_t limit_;
  std::mutex mutex_;  // Guards all below.
  std::condition_variable wake_;
  std::deque<std::function<void()>> queue_;
  size_t busy_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace gs::hybrid
