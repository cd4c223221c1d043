// A model's text as a trace shows it. Each event repeats that text, so what is long is cut.
#pragma once

#include <string>

#include "gearshift/node.h"

namespace gs::profile {

std::string Shortened(std::string_view text);

// A JSON object, in which a tensor is only described.
std::string AttributesText(const gs_node& node);

}  // namespace gs::profile
