// The options of a communicator.
#pragma once

#include <chrono>
#include <string>

#include "aicpu/task_code.hpp"
#include "gearshift/base.h"

namespace gs::distributed {

using Seconds = std::chrono::duration<double>;

struct CommSettings {
  // Throws for an unknown option or a bad value.
  static CommSettings From(gs_options options);

  // Those that must be the same on every rank.
  std::string Shared() const;

  Seconds deadline{60};
  size_t window_bytes = size_t{8} << 20;
  std::string transport = "auto";
  int32_t ranks_per_node = 0;  // 0 for all that the node has.
  int32_t opcode = kDefaultWaitOpcode;
};

// Such as "0.5 s".
std::string SecondsText(Seconds time);

}  // namespace gs::distributed
