// Whether a plan is worth the trouble of moving experts.
#pragma once

#include <optional>
#include <string>

namespace gs::hotspot {

// An imbalance under the starting placement, and under the plan.
struct ImbalanceChange {
  double before = 1;
  double after = 1;

  // The share of its load that the busiest rank sheds.
  double gain() const { return 1 - after / before; }
};

struct NamedChange {
  std::string name;
  ImbalanceChange change;
};

struct Verdict {
  bool worthwhile = false;
  std::string text;  // A sentence for people, which states the rule.
};

// `held_out` is the change on load that the planner did not see.
Verdict Judge(ImbalanceChange planned, std::optional<ImbalanceChange> held_out = std::nullopt);

}  // namespace gs::hotspot
