// How evenly a placement spreads load over the ranks, in all layers.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "gearshift/cpp/expert_load.hpp"
#include "policies/dispatch.hpp"

namespace gs::hotspot {

// In all the loads that are held at once.
inline constexpr size_t kMostLoadValues = size_t{4} * GS_MAX_LOAD_CELLS;

// One or more workloads or windows; see gs_expert_loads.
struct Loads {
  size_t layers = 0;
  size_t experts = 0;
  std::vector<double> values;   // At [(load * layers + layer) * experts + expert].
  std::vector<double> weights;  // Empty if the loads count equally.
  bool may_be_counts = true;    // Then whole numbers tell how much of their spread is chance.

  size_t count() const { return values.size() / (layers * experts); }
  std::span<const double> Row(size_t load, size_t layer) const {
    return std::span(values).subspan((load * layers + layer) * experts, experts);
  }

  // Has the loads from `first` on count by their shares of their total, and as 1 together.
  void WeighByTotals(size_t first);
};

// Imbalances, or bounds on them. A layer that no load reaches has none, and is left out.
struct Score {
  std::vector<std::optional<double>> layers;
  double mean = 1;
  double worst = 1;
  size_t worst_layer = 0;
  size_t loaded_layers = 0;

  static Score Of(std::vector<std::optional<double>> layers);
};

// Throws unless values and weights are finite, not negative, and not all zero.
void RequireSound(const Loads& loads);

// Throws unless the placement has these layers, and exactly these experts in each.
void RequireFit(const Placement& placement, size_t layers, size_t experts);

// Checks the loads and the fit first. A rank may hold an expert twice.
Score ScorePlacement(const Loads& loads, const Placement& placement, Dispatch dispatch = {});

// At [(load * layers + layer) * ranks + rank], for a placement that fits.
std::vector<double> LoadPerRank(const Loads& loads, const Placement& placement,
                                Dispatch dispatch = {});

// What servers start with: expert (slot modulo `experts`) in each slot.
Placement ContiguousPlacement(size_t layers, size_t experts, size_t ranks, size_t slots);

}  // namespace gs::hotspot
