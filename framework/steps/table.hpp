// Results as people read them.
#pragma once

#include <string>

#include "base/text.hpp"
#include "steps/step_call.hpp"

namespace gs::framework {

// The step's own summary, or else a short table of its result. Lines end with a newline.
std::string Present(const Outcome& outcome);

std::string Indent(std::string_view lines);

}  // namespace gs::framework
