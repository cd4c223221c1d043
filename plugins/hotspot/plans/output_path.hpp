
#pragma once

#include <string>
#include <vector>

namespace gs::hotspot {

// The host guards the files that exist. But inside a dump, even a new file with MindIE's name for
// the placement in force would change what the dump's columns mean.
void RequireHarmlessOutput(const std::string& output, const std::vector<std::string>& inputs);

}  // namespace gs::hotspot
