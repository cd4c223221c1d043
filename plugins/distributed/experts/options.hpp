// An expert group's own options, and those that it passes on.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gearshift/base.h"

namespace gs::distributed {

struct GroupOptions {
  static GroupOptions From(gs_options options);

  bool rebalances() const { return rebalance_every > 0 || auto_rebalance; }

  std::string placement;       // Empty for contiguous experts.
  size_t rebalance_every = 0;  // 0 is never.
  bool auto_rebalance = false;
  std::optional<size_t> max_moves;
};

// All that GroupOptions does not read. They borrow their text from options.
std::vector<gs_option> CommunicatorOptions(gs_options options);

}  // namespace gs::distributed
