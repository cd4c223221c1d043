// A server on several ranks. Rank 0 listens, and runs all of the first model but its experts. Those
// are divided among all ranks, and the others do nothing else.
#pragma once

#include <optional>

#include "gearshift/cpp/options.hpp"

namespace gs::serve {

class ServedModel;

enum class Role {
  kAlone,
  kLauncher,  // It is to start the ranks.
  kLeader,
  kFollower,
};

// From --ranks, and from what mpirun has put into the environment.
Role RoleOf(const StepCall& call);

// Those of distributed.expert_parallel, or nothing for a server that is alone.
std::optional<OptionList> ServerGroupOptions(const StepCall& call);

// Loads the model, and computes its share of the experts until the leader stops.
void Follow(const StepCall& call, ServedModel& model);

}  // namespace gs::serve
