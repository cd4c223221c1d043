// JSON from strangers, with its keys in their order.
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string_view>

namespace gs {

// Throws INVALID_ARGUMENT for malformed text, and for more than 64 levels. An object takes the
// square of its keys' number to read, which is what max_keys is for.
nlohmann::ordered_json ParseJson(std::string_view text, size_t max_keys = SIZE_MAX);

}  // namespace gs
