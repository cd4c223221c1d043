// How good one layer's placement is. `placement` lists the ranks' slots side by side, and its ids
// index `load`.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "gearshift/placement_policy.h"
#include "policies/dispatch.hpp"

namespace gs::hotspot {

// A placement, with the part of its expert's load that each slot gets.
class SlotParts {
 public:
  // It borrows the placement.
  SlotParts(std::span<const int32_t> placement, size_t ranks, Dispatch dispatch);

  std::vector<double> RankLoads(std::span<const double> load) const;

  // The highest rank load over the mean; 1 if there is no load.
  double Imbalance(std::span<const double> load) const;

 private:
  std::span<const int32_t> placement_;
  size_t ranks_;
  std::vector<double> parts_;
};

// What each of the problem's loads counts for. They sum to 1, unless none counts: a load that is
// all zeros gets 0.
std::vector<double> LoadWeights(const gs_layer_problem& problem);

// The mean of the loads' imbalances under LoadWeights, or 1 without load.
double Imbalance(const gs_layer_problem& problem, std::span<const int32_t> placement);

// The pairs of a rank and an expert that `to` has and `from` lacks.
size_t CountMoves(std::span<const int32_t> from, std::span<const int32_t> to, size_t ranks);

// The first of gs_layer_problem's rules that the placement breaks, in words, or "" if it is a valid
// plan. The budget is not looked at.
std::string FindBrokenRule(const gs_layer_problem& problem, std::span<const int32_t> placement);

}  // namespace gs::hotspot
