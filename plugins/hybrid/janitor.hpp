// The one thread of the process that gives memory back when no run comes to do so.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace gs::hybrid {

class ExecutorPool;

// Thread-safe. Its thread lives while it watches any pool.
class Janitor {
 public:
  static Janitor& OfThisProcess();

  // Calls the pool's Sweep once a second, until Forget returns.
  void Watch(ExecutorPool& pool);
  void Forget(ExecutorPool& pool);

 private:
  void Serve(const std::stop_token& stop);
  void Stop();

  std::mutex mutex_;  // Guards all below.
  std::condition_variable_any stopped_;
  std::vector<ExecutorPool*> pools_;
  std::jthread thread_;
};

}  // namespace gs::hybrid
