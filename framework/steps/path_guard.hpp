// Keeps a step's outputs off the files that it was not meant to replace, from its schema alone.
#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"
#include "steps/options.hpp"

namespace gs::framework {

struct PathUse {
  const Option* option;
  std::string path;
};
using PathUses = std::vector<PathUse>;

// The options have passed CheckOptions. Values that are still pending are left out.
PathUses PathsIn(const std::vector<Option>& schema, const Json& options);

// Throws if writing one of the `written` would destroy one of the `others`, or a file that is of
// another kind. Those that are only read pass. The two may be the same list.
void RequireHarmless(const PathUses& written, const PathUses& others);

}  // namespace gs::framework
