// Gears that are given by the model's own names for its dimensions.
#pragma once

#include <string_view>

#include "gearshift/model.h"
#include "options/graph_options.hpp"

namespace gs::hybrid {

// Empty if the size is fixed or has no name.
std::string_view OpenSymbol(const gs_port& port, size_t axis);

// Rewrites symbolic gears, if there are any, as shapes with -1s and values for them.
GraphOptions ResolveSymbols(GraphOptions options, const gs_signature& signature);

}  // namespace gs::hybrid
