// Dealing, stealing and waiting in the thread pool.
#include "backend/thread_pool.hpp"

#include <chrono>

#include "gearshift/cpp/error.hpp"

namespace gs::cpu {
namespace {

// Long enough to bridge the serial steps between a model's parallel loops.
constexpr std::chrono::microseconds kSpinTime{1000};
// With more threads than processors, the awaited one may need ours. But a yield can hand a whole
// time slice to some background job, so the usual wait must end before the first.
constexpr std::chrono::microseconds kTimeBeforeYielding{250};
constexpr int kSpinsPerClockRead = 64;

void RelaxProcessor() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace

// Add and WaitFor each write one atomic and then read the other's, all in one total order. So
// either the sleeper sees the new value, or Add sees the sleeper.
void ThreadPool::Counter::Add(uint64_t amount) {
  value_ += amount;
  if (sleepers_ == 0) return;
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

uint64_t ThreadPool::Counter::WaitFor(uint64_t target) {
  uint64_t value = 0;
  const auto reached = [&] {
    value = value_;
    return value >= target;
  };
  if (reached()) return value;

  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  for (Clock::duration waited{}; waited < kSpinTime; waited = Clock::now() - start) {
    if (waited >= kTimeBeforeYielding) std::this_thread::yield();
    for (int spin = 0; spin < kSpinsPerClockRead; ++spin) {
      RelaxProcessor();
      if (reached()) return value;
    }
  }

  std::unique_lock lock(mutex_);
  ++sleepers_;
  changed_.wait(lock, reached);
  --sleepers_;
  return value;
}

void ThreadPool::Share::Deal(uint32_t begin, uint32_t end) {
  range_.store({begin, end}, std::memory_order_release);
}

std::optional<uint32_t> ThreadPool::Share::Take(bool from_front) {
  Range range = range_.load(std::memory_order_relaxed);
  while (range.begin < range.end) {
    Range rest = range;
    const uint32_t item = from_front ? rest.begin++ : --rest.end;
    if (range_.compare_exchange_weak(range, rest, std::memory_order_acquire)) return item;
  }
  return std::nullopt;
}

ThreadPool::ThreadPool(size_t thread_count) : shares_(thread_count) {
  workers_.reserve(thread_count - 1);
  try {
    for (size_t thread = 1; thread < thread_count; ++thread) {
      workers_.emplace_back([this, thread] { Serve(thread); });
    }
  } catch (const std::exception& error) {
    Stop();
    Fail(GS_FAILED, "cannot start ", thread_count, " threads: ", error.what());
  }
}

ThreadPool::~ThreadPool() { Stop(); }

void ThreadPool::Run(size_t item_count, Body* body, void* context) {
  if (workers_.empty() || item_count < 2 || item_count > UINT32_MAX ||
      busy_.exchange(true, std::memory_order_acquire)) {
    for (size_t item = 0; item < item_count; ++item) body(context, item, 0);
    return;
  }

  body_ = body;
  context_ = context;
  const size_t threads = shares_.size();
  const auto start_of = [&](size_t thread) {
    return static_cast<uint32_t>((item_count * thread + threads - 1) / threads);
  };
  for (size_t thread = 0; thread < threads; ++thread) {
    shares_[thread].Deal(start_of(thread), start_of(thread + 1));
  }
  items_dealt_ += item_count;
  calls_.Add(1);

  TakeItems(0);
  items_done_.WaitFor(items_dealt_);
  busy_.store(false, std::memory_order_release);
}

void ThreadPool::Serve(size_t thread) {
  for (uint64_t call = calls_.WaitFor(1); !stopping_; call = calls_.WaitFor(call + 1)) {
    TakeItems(thread);
  }
}

void ThreadPool::TakeItems(size_t thread) {
  uint64_t done = 0;
  for (size_t distance = 0; distance < shares_.size(); ++distance) {
    Share& share = shares_[(thread + distance) % shares_.size()];
    while (const std::optional<uint32_t> item = share.Take(distance == 0)) {
      body_(context_, *item, thread);
      ++done;
    }
  }
  if (done > 0) items_done_.Add(done);
}

void ThreadPool::Stop() {
  stopping_ = true;
  calls_.Add(1);
  for (std::thread& worker : workers_) worker.join();
}

}  // namespace gs::cpu
