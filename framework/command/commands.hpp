// The commands: the host's own, and one for each step that the manifests declare.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "host.hpp"

namespace gs::framework {

struct Command {
  std::string name;  // "run", or "model infer".
  const Feature* schema;
  std::function<void(const Json& options, Outcome& outcome)> run;
};

// The host's own, and the steps whose names have the prefix. Loads no plugin.
std::vector<Command> ListCommands(const Host& host, std::string_view step_prefix = "");

// The command whose name the words start with. A step's verb may end in @RANGE, and
// its group's default one may be left out.
std::optional<Command> FindCommand(const Host& host, const Strings& words);

}  // namespace gs::framework
