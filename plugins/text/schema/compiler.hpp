// A JSON schema as one rule of a larger grammar.
#pragma once

#include <string_view>

#include "schema/grammar.hpp"

namespace gs::text {

// It throws as CompileSchema does, except for a schema that nothing satisfies: that rule has no
// edges once the dead ends are dropped.
Grammar::Node AddSchema(Grammar& grammar, std::string_view json);

}  // namespace gs::text
