// Which dispatch rule a step goes by.
#pragma once

#include <string_view>

#include "dumps/placement_file.hpp"
#include "gearshift/cpp/step.hpp"
#include "policies/dispatch.hpp"

namespace gs::hotspot {

// As the option format names it.
std::string_view FormatName(const PlacementFile& file);

// The option dispatch, or else the rule of the format's server; on the option nodes.
Dispatch DispatchFor(const StepCall& call, std::string_view format);

}  // namespace gs::hotspot
