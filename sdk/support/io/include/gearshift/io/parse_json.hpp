// JSON from strangers.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string_view>

namespace gs {

// Throws INVALID_ARGUMENT for malformed text, and for more than 64 levels. Keys keep their order,
// so an object takes the square of their number to read, which is what max_keys is for.
nlohmann::ordered_json ParseJson(std::string_view text, size_t max_keys = SIZE_MAX);

// The same with sorted keys, of which an object may then have any number.
nlohmann::json ParseSortedJson(std::string_view text);

}  // namespace gs
