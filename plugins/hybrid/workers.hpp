// A bounded first-in, first-out queue served by a bounded number of threads, which start when
// needed.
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
  struct Limits {
    size_t threads;
    size_t queue_length;
  };

  ~Workers();  // Finishes the queue first.

  // Waits for room in the queue. The job must not throw. It is run and destroyed with no lock held.
  // If this throws, it never runs. The calls of on_entry are in the queue's order.
  void Submit(std::function<void()> job, Limits limits, const std::function<void()>& on_entry);

 private:
  void Serve();

  std::mutex mutex_;  // Guards all below.
  std::condition_variable wake_;
  std::condition_variable room_;
  std::deque<std::function<void()>> queue_;
  size_t busy_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace gs::hybrid
