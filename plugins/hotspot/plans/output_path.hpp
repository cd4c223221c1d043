// Keeps a plan from being written over what it was made from.
#pragma once

#include <string>
#include <vector>

namespace gs::hotspot {

// Throws if writing `output` would replace an input, a part of one, or what is no regular file.
void RequireHarmlessOutput(const std::string& output, const std::vector<std::string>& inputs);

}  // namespace gs::hotspot
