// --help, from schemas alone.
#pragma once

#include <string>
#include <vector>

#include "command/commands.hpp"

namespace gs::framework {

// Lists the commands: all of them, or one group's.
std::string OverviewHelp(const std::vector<Command>& commands);

std::string CommandHelp(const Command& command);

}  // namespace gs::framework
