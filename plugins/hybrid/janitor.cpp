// Sweeps pools of executors on a timer.
#include "janitor.hpp"

#include <chrono>
#include <cstdlib>
#include <utility>

#include "executor_pool.hpp"
#include "gearshift/cpp/process.hpp"

namespace gs::hybrid {

Janitor& Janitor::OfThisProcess() { return PerProcess<Janitor>::Shared(); }

void Janitor::Watch(ExecutorPool& pool) {
  // A process may exit with live graphs, and a sweep must not meet their backends' destructors.
  [[maybe_unused]] static const int kAtExit = std::atexit([] { OfThisProcess().Stop(); });
  const std::lock_guard lock(mutex_);
  if (!thread_.joinable()) {
    thread_ = std::jthread([this](const std::stop_token& stop) { Serve(stop); });
  }
  pools_.push_back(&pool);
}

void Janitor::Forget(ExecutorPool& pool) {
  std::jthread ending;  // Joined after the lock is gone.
  const std::lock_guard lock(mutex_);
  std::erase(pools_, &pool);
  if (pools_.empty()) ending = std::move(thread_);
}

void Janitor::Stop() {
  std::jthread ending;
  const std::lock_guard lock(mutex_);
  ending = std::move(thread_);
}

void Janitor::Serve(const std::stop_token& stop) {
  const auto is_stopped = [&] { return stop.stop_requested(); };
  std::unique_lock lock(mutex_);
  while (!stopped_.wait_for(lock, stop, std::chrono::seconds(1), is_stopped)) {
    for (ExecutorPool* pool : pools_) pool->Sweep();
  }
}

}  // namespace gs::hybrid
