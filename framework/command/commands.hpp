// The commands: the host's own, and one for each step that the manifests declare.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "host.hpp"

namespace gs::framework {

struct Command {
  std::string name;  // "run", or "model infer".
  const Feature* schema;
  std::function<void(const Json& options, Outcome& outcome)> run;
};

// Loads no plugin.
std::vector<Command> ListCommands(const Host& host);

}  // namespace gs::framework
