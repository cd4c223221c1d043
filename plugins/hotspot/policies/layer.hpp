// One layer's problem as the searches see it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "gearshift/placement_policy.h"
#include "policies/random.hpp"

namespace gs::hotspot {

// The expert in each slot, rank after rank.
using SlotExperts = std::vector<int32_t>;

// Loads that differ by less than this are equal but for rounding.
inline constexpr double kLoadNoise = 1e-10;

struct Layer {
  // More loads than this are merged with their neighbours, which bounds the cost of each step.
  static constexpr size_t kMaxLoads = 32;

  size_t experts = 0;
  size_t ranks = 0;
  size_t slots = 0;  // On each rank.
  size_t nodes = 1;
  size_t groups = 1;
  std::vector<double> weights;  // Of the loads; they are positive and sum to 1.
  std::vector<double> loads;    // At [expert * load_count() + load], in mean rank loads.

  // If no load counts, the experts are taken to be equally busy.
  static Layer From(const gs_layer_problem& problem);

  // With the weighted mean as its only load.
  Layer Averaged() const;

  // The flat layer of a node that holds these groups. Its loads keep their unit.
  Layer Node(std::span<const size_t> held_groups) const;

  size_t load_count() const { return weights.size(); }
  size_t slot_count() const { return ranks * slots; }
  size_t node_ranks() const { return ranks / nodes; }
  size_t group_size() const { return experts / groups; }
  double load(size_t expert, size_t index) const { return loads[expert * load_count() + index]; }

  // How much worse a plan may have to get on the way to a better one. With few slots each change is
  // coarse, and with many this vanishes.
  double barrier() const { return 24 / static_cast<double>(slot_count() * slot_count()); }
};

// How far one search goes.
struct Allowance {
  size_t work = 0;    // In each search's own elementary steps, so that no clock is involved.
  double target = 0;  // An imbalance that is good enough.
};

// What the searches of one problem share.
class SearchContext {
 public:
  explicit SearchContext(const gs_layer_problem& problem)
      : problem_(problem), random_(problem.seed) {}

  Random& random() { return random_; }
  void ThrowIfCancelled() const;

 private:
  const gs_layer_problem& problem_;
  Random random_;
};

}  // namespace gs::hotspot
