// The options of an expert group that are not the communicator's.
#pragma once

#include <optional>
#include <string>

#include "gearshift/base.h"

namespace gs::distributed {

struct GroupOptions {
  static GroupOptions From(gs_options options);

  bool needs_planner() const { return !placement.empty() || rebalance_every > 0; }

  std::string placement;       // Empty for contiguous experts.
  size_t rebalance_every = 0;  // 0 is never.
  std::optional<size_t> max_moves;
};

}  // namespace gs::distributed
