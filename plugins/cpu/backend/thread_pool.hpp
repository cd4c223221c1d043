// A device's way into the one pool of threads that all devices of the process share.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>

#include "backend/machine.hpp"

namespace gs::cpu {

class Team;

class ThreadPool {
 public:
  using Body = void(void* context, size_t item, size_t thread);

  // The caller of Run is one of the threads.
  explicit ThreadPool(size_t thread_count);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  // As gs_cpu_device::parallel_for. A call that overlaps another of this device runs on its caller.
  void Run(size_t item_count, Body* body, void* context);

 private:
  void Hire();
  Team* TeamInThisProcess() noexcept;

  const size_t thread_count_;

  // The process that is in Run, or 0. So a thread that a fork left behind keeps nobody out.
  alignas(kCacheLineBytes) std::atomic<pid_t> busy_in_ = 0;
  pid_t hired_in_ = 0;  // This and the next belong to whoever set busy_in_.
  Team* team_ = nullptr;
};

}  // namespace gs::cpu
