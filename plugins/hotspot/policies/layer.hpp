// One layer's problem as the searches see it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "gearshift/placement_policy.h"
#include "policies/dispatch.hpp"
#include "policies/random.hpp"

namespace gs::hotspot {

// The expert in each slot, rank after rank.
using SlotExperts = std::vector<int32_t>;

// Loads that differ by less than this are equal but for rounding.
inline constexpr double kLoadNoise = 1e-10;

struct Layer {
  size_t experts = 0;
  size_t ranks = 0;
  size_t slots = 0;  // On each rank.
  size_t nodes = 1;
  size_t groups = 1;
  Dispatch dispatch;
  std::vector<double> weights;  // Of the loads; they are positive and sum to 1.
  std::vector<double> loads;    // At [expert * load_count() + load], in mean rank loads.

  // Loads are merged with their neighbours into at most `most_loads`. If none counts, the experts
  // are taken to be equally busy.
  static Layer From(const gs_layer_problem& problem, size_t most_loads);

  // With the weighted mean as its only load.
  Layer Averaged() const;

  // The flat layer of a node that holds these groups. Its loads keep their unit.
  Layer Node(std::span<const size_t> held_groups) const;

  size_t load_count() const { return weights.size(); }
  size_t slot_count() const { return ranks * slots; }
  size_t node_ranks() const { return ranks / nodes; }
  size_t group_size() const { return experts / groups; }
  double load(size_t expert, size_t index) const { return loads[expert * load_count() + index]; }

  // Whether replicas' parts depend on their nodes. Those of a whole group are all on one.
  bool place_matters() const {
    return dispatch.rule == GS_DISPATCH_NEAREST && dispatch.nodes > nodes;
  }

  // Otherwise, the part of an expert's load for which each of its replicas needs room. Under the
  // modulo rule, that is the largest: so the plan holds however its ranks are numbered, and also on
  // a server that reads the same file but splits evenly.
  double PlannedPart(size_t replicas) const {
    if (dispatch.rule != GS_DISPATCH_MODULO) return 1 / static_cast<double>(replicas);
    const size_t most_senders = (ranks + replicas - 1) / replicas;
    return static_cast<double>(most_senders) / static_cast<double>(ranks);
  }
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
