// JSON, read as Python reads it.
#pragma once

#include <string_view>

#include "jinja/value.hpp"

namespace gs::jinja {

// Keys keep their order. A mistake is refused with its line and column.
Value ParseJson(std::string_view json, Origin origin);

// Refuses the same texts, and builds nothing.
void RequireJson(std::string_view json);

}  // namespace gs::jinja
