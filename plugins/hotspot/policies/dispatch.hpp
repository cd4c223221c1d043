// How a server shares an expert's tokens among its replicas; see gs_dispatch_rule.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "gearshift/placement_policy.h"

namespace gs::hotspot {

struct Dispatch {
  gs_dispatch_rule rule = GS_DISPATCH_EVEN;
  size_t nodes = 1;

  static Dispatch Of(const gs_layer_problem& problem);

  // even, modulo or nearest.
  static gs_dispatch_rule RuleNamed(std::string_view name);
  std::string_view name() const;
  std::string InWords() const;

  // Gives each of an expert's replicas its part of the load. `holders` has their ranks, ascending.
  void Split(std::span<const size_t> holders, size_t ranks, std::span<double> parts) const;

  // None of so many replicas on different ranks gets less, wherever they are.
  double LeastPart(size_t replicas, size_t ranks) const;
};

}  // namespace gs::hotspot
