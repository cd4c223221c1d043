// A registered placement policy, whose answers are checked.
#pragma once

#include <string>
#include <vector>

#include "gearshift/cpp/host.hpp"
#include "gearshift/placement_policy.h"

namespace gs::hotspot {

class CheckedPolicy {
 public:
  // The feature is placement_policy.NAME. The error for an unknown name lists the known ones.
  CheckedPolicy(const Host& host, std::string name, bool renumbers_ranks);

  bool is_reference() const { return KnownPart(*feature_.table).is_reference != 0; }

  // A valid plan within the budget, in which an expert that stays on its rank keeps its slot.
  std::vector<int32_t> PlanLayer(const gs_layer_problem& problem) const;

 private:
  std::string name_;
  bool renumbers_ranks_;
  Feature<gs_placement_policy> feature_;
};

}  // namespace gs::hotspot
