// A command line that ends in a second command: gearshift distributed launch --ranks 2 model infer.
#pragma once

#include "host.hpp"

namespace gs::framework {

// Checks the inner command, if there is one, and makes bare words of it. The flags of every
// command move to the outer one, wherever they stood.
Strings WithInnerCommandChecked(const Host& host, const Feature& schema, const Strings& arguments);

}  // namespace gs::framework
