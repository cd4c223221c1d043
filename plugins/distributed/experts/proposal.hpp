// Asks the planner what the recent load calls for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "experts/placement.hpp"
#include "gearshift/cpp/load_windows.hpp"

namespace gs::distributed {

struct Proposal {
  // Means over the layers that had load. A layer that stays counts as it is, if others move.
  struct Figures {
    double before = 1;
    double after = 1;
    double held_out_before = 1;  // On windows that a trial plan had not seen, if there were any.
    double held_out_after = 1;
    uint64_t moves = 0;
  };

  Figures figures;
  std::string skipped;         // Why nothing should move. If so, there are no slots.
  std::vector<int32_t> slots;  // Of one layer after another.
};

// It owns all that it reads, so any thread can answer it.
struct PlanQuestion {
  Feature<gs_planner> planner;
  LoadWindows windows;
  std::vector<LayerPlacement> placements;
  std::optional<size_t> max_moves;
};

// A failure becomes a reason to skip.
Proposal Propose(const PlanQuestion& question);

}  // namespace gs::distributed
