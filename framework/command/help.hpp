// --help, from schemas alone.
#pragma once

#include <string>
#include <vector>

#include "command/commands.hpp"

namespace gs::framework {

// Lists the commands: all of them, or one group's.
std::string OverviewHelp(const std::vector<Command>& commands);

std::string CommandHelp(const std::string& name, const Feature& schema);

// Its options by their names, as pipelines and programs give them.
std::string FeatureHelp(const Feature& feature);

}  // namespace gs::framework
