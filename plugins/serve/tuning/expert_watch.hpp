// A served model's experts as people see them: their load, their places and their moves.
#pragma once

#include <chrono>
#include <deque>
#include <mutex>
#include <optional>

#include "gearshift/expert_parallel.h"
#include "gearshift/io/step_output.hpp"
#include "tuning/load_history.hpp"

namespace gs::serve {

// Thread-safe. The model's thread only adds up counts, except once a second.
class ExpertWatch : public gs_observer {
 public:
  enum class Places { kRanks, kCpuAndDevice };

  struct Totals {
    uint64_t rebalances = 0;
    uint64_t moves = 0;
    double imbalance = 1;  // Of the last window.
  };

  ExpertWatch();

  // What it has heard since the last call was one step, if anything. A kernel sees only a list of
  // tokens, so a text engine must say whether they were decoded.
  void EndStep(std::optional<bool> is_decoding);

  // At the start, and after each rebalance.
  void Arrange(const gs_arrangement& arrangement, Places places);

  // The key "experts" of /live. Null while no expert is known.
  Json Figures() const;
  std::optional<Totals> totals() const;
  LoadHistory History() const;

 private:
  using Time = std::chrono::steady_clock::time_point;

  struct Placement {
    size_t layers = 0;
    size_t places = 1;
    size_t slots = 0;
    std::vector<int32_t> experts;

    std::span<const int32_t> Row(size_t layer, size_t place) const {
      return std::span(experts).subspan((layer * places + place) * slots, slots);
    }
  };

  struct Balance {
    Time end;
    double imbalance = 0;
    std::vector<double> place_loads;
  };

  struct Move {
    Time end;
    gs_arrangement figures;
  };

  void Hear(const gs_routing& routing);
  void CloseWindow();
  Balance BalanceOf(const RoutingWindow& window) const;

  mutable std::mutex mutex_;
  RoutingCounts step_;  // It keeps every layer that was ever heard.
  uint64_t step_choices_ = 0;
  bool has_single_tokens_ = false;

  RoutingWindow open_;
  Time opened_;
  std::deque<std::shared_ptr<const RoutingWindow>> recent_;
  std::deque<Balance> balances_;
  LoadHistory history_;

  Places places_ = Places::kRanks;
  Placement placement_;
  std::deque<Move> moves_;
  std::vector<std::pair<size_t, int32_t>> last_moved_;  // Layers and experts.
  Totals totals_;
};

}  // namespace gs::serve
