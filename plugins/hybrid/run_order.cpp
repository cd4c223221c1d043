// Takes, awaits and gives up places in the line.
#include "run_order.hpp"

#include <algorithm>
#include <chrono>

#include "gearshift/cpp/host.hpp"

namespace gs::hybrid {

RunOrder::Ticket::Ticket(RunOrder& order, Caller caller) : order_(order) {
  const std::lock_guard lock(order_.mutex_);
  number_ = order_.issued_++;
  order_.line_.emplace(number_, caller);
}

RunOrder::Ticket::~Ticket() {
  const std::lock_guard lock(order_.mutex_);
  order_.line_.erase(number_);
  order_.advanced_.notify_all();
}

bool RunOrder::Ticket::IsBehindWorker() const {
  const std::lock_guard lock(order_.mutex_);
  return std::any_of(order_.line_.begin(), order_.line_.find(number_),
                     [](const auto& earlier) { return earlier.second == Caller::kWorker; });
}

void RunOrder::Ticket::AwaitTurn(const gs_run_memory* memory) const {
  constexpr std::chrono::milliseconds kAskEvery{5};
  const gs_run_memory given = memory != nullptr ? ReadStruct(memory) : gs_run_memory{};
  const auto is_first = [this] { return order_.line_.begin()->first == number_; };
  std::unique_lock lock(order_.mutex_);
  while (!order_.advanced_.wait_for(lock, kAskEvery, is_first)) {
    lock.unlock();
    if (given.is_cancelled != nullptr && given.is_cancelled(given.cancel_context) != 0) {
      Fail(GS_CANCELLED, "the run was cancelled");
    }
    lock.lock();
  }
}

}  // namespace gs::hybrid
