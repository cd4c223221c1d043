// The options of a communicator.
#pragma once

#include <chrono>
#include <string>

#include "aicpu/task_code.hpp"
#include "gearshift/cpp/host.hpp"

namespace gs::distributed {

using Seconds = std::chrono::duration<double>;

struct CommSettings {
  // Throws for an unknown option or a bad value.
  static CommSettings From(Host host, gs_options given);

  // Those that must be the same on every rank.
  std::string Shared() const;

  Seconds deadline{};
  size_t window_bytes = 0;  // At most 2 GiB, since MPI counts the bytes of a put in an int.
  std::string transport;
  int32_t ranks_per_node = 0;  // 0 for all that the node has.
  int32_t opcode = 0;
};

// Such as "0.5 s".
std::string SecondsText(Seconds time);

}  // namespace gs::distributed
