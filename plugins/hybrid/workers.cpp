// The threads behind asynchronous runs.
#include "workers.hpp"

#include <utility>

namespace gs::hybrid {

Workers::~Workers() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Workers::Submit(std::function<void()> job, Limits limits,
                     const std::function<void()>& on_entry) {
  std::unique_lock lock(mutex_);
  room_.wait(lock, [&] { return queue_.size() < limits.queue_length; });
  if (busy_ + queue_.size() >= threads_.size() && threads_.size() < limits.threads) {
    threads_.emplace_back(&Workers::Serve, this);
  }
  on_entry();
  queue_.push_back(std::move(job));
  wake_.notify_one();
}

void Workers::Serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
    if (queue_.empty()) return;
    std::function<void()> job = std::move(queue_.front());
    queue_.pop_front();
    room_.notify_one();
    ++busy_;
    lock.unlock();
    job();
    job = nullptr;
    lock.lock();
    --busy_;
  }
}

}  // namespace gs::hybrid
