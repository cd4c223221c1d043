// --ranks: this process only starts the ranks, and passes its signals on to the one that listens.
#pragma once

#include "gearshift/io/step_output.hpp"

namespace gs::serve {

// Returns rank 0's result. The key may be empty.
Json LaunchRanks(const StepCall& call, const std::string& key);

}  // namespace gs::serve
