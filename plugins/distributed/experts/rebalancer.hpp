// Follows the recent load, and moves experts when a plan gains enough.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "experts/layer.hpp"
#include "experts/options.hpp"
#include "gearshift/cpp/collectives.hpp"

namespace gs::distributed {

// See gs_rebalance.
struct Rebalance {
  uint64_t after_requests = 0;
  double imbalance_before = 1;
  double imbalance = 1;
  uint64_t moves = 0;
  std::string skipped;
};

class Rebalancer {
 public:
  Rebalancer(Feature<gs_planner> planner, GroupOptions options, gs::Communicator& ranks,
             std::span<MoeLayer> layers);

  void Count(size_t layer, std::span<const uint32_t> counts);

  // Takes the requests of all ranks so far. Collective, and only while no rank is in a request.
  void RebalanceIfDue(uint64_t requests);

  const std::deque<Rebalance>& history() const { return history_; }

 private:
  enum class Verdict : uint32_t { kIdle, kSmallGain, kWithinNoise, kMove };

  struct LayerOutcome {
    double imbalance_before = 1;
    double imbalance = 1;
    uint32_t moves = 0;
    Verdict verdict = Verdict::kIdle;
  };
  struct Plans {
    std::vector<LayerOutcome> outcomes;
    std::vector<int32_t> slots;  // Of one layer after another.
  };

  LayerOutcome PlanLayer(size_t layer, std::span<int32_t> slots) const;
  Plans PlanAllLayers() const;
  void Apply(const Plans& plans);
  static Rebalance Summarize(std::span<const LayerOutcome> outcomes);

  Feature<gs_planner> planner_;
  GroupOptions options_;
  gs::Communicator& ranks_;
  std::span<MoeLayer> layers_;
  bool ranks_pack_alike_;
  std::vector<std::vector<double>> loads_;  // Of each layer's experts.
  uint64_t periods_ = 0;
  std::deque<Rebalance> history_;
};

}  // namespace gs::distributed
