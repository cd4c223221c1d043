// Dealing, stealing and waiting.
#include "backend/team.hpp"

#include <chrono>
#include <utility>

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

template <typename Condition>
void SpinThenSleepUntil(const Condition& holds, Sleepers& sleepers) {
  if (holds()) return;
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  for (Clock::duration waited{}; waited < kSpinTime; waited = Clock::now() - start) {
    if (waited >= kTimeBeforeYielding) std::this_thread::yield();
    for (int spin = 0; spin < kSpinsPerClockRead; ++spin) {
      RelaxProcessor();
      if (holds()) return;
    }
  }
  sleepers.SleepUntil(holds);
}

}  // namespace

void Worker::JoinTeam() {
  if (team_count_ == 0) thread_ = std::thread(&Worker::Serve, this);
  ++team_count_;
}

void Worker::LeaveTeam() {
  if (--team_count_ > 0) return;
  stopping_ = true;
  Wake();
  thread_.join();
  stopping_ = false;
}

void Worker::Serve() {
  const Seat* seat = nullptr;
  uint64_t call = 0;
  while (true) {
    SpinThenSleepUntil([&] { return call_ != call || seat_ != seat || stopping_; }, asleep_);
    if (stopping_) return;
    call = call_;
    seat = seat_;
    seat->team->TakeItems(seat->thread);
  }
}

void Team::Share::Deal(uint32_t begin, uint32_t end) {
  range_.store({begin, end}, std::memory_order_release);
}

std::optional<uint32_t> Team::Share::Take(bool from_front) {
  Range range = range_.load(std::memory_order_relaxed);
  while (range.begin < range.end) {
    Range rest = range;
    const uint32_t item = from_front ? rest.begin++ : --rest.end;
    if (range_.compare_exchange_weak(range, rest, std::memory_order_acquire)) return item;
  }
  return std::nullopt;
}

Team::Team(std::vector<Worker*> workers)
    : workers_(std::move(workers)), shares_(workers_.size() + 1) {
  for (size_t thread = 1; thread < shares_.size(); ++thread) seats_.push_back({this, thread});
}

void Team::Run(uint32_t item_count, ThreadPool::Body* body, void* context) {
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
  // In two passes, so that the stores' cache misses overlap.
  for (size_t i = 0; i < workers_.size(); ++i) workers_[i]->Ask(seats_[i], items_dealt_);
  for (Worker* worker : workers_) worker->Wake();

  TakeItems(0);
  SpinThenSleepUntil([this] { return items_done_ == items_dealt_; }, caller_);
}

void Team::TakeItems(size_t thread) {
  uint64_t done = 0;
  for (size_t distance = 0; distance < shares_.size(); ++distance) {
    Share& share = shares_[(thread + distance) % shares_.size()];
    while (const std::optional<uint32_t> item = share.Take(distance == 0)) {
      body_(context_, *item, thread);
      ++done;
    }
  }
  if (done == 0) return;
  items_done_ += done;
  if (thread > 0) caller_.WakeAll();
}

}  // namespace gs::cpu
