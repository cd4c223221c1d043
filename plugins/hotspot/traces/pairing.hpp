// Finds the launch behind each kernel, although a trace may lack some of either.
#pragma once

#include <string>

#include "traces/timeline.hpp"

namespace gs::hotspot {

// Gives each kernel the time at which the host launched it, and removes those whose launch cannot
// be told. The timeline is sorted before and after. Returns what the user must know, if anything.
std::string MoveKernelsToLaunches(Timeline& timeline);

}  // namespace gs::hotspot
