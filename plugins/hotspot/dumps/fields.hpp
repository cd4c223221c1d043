// --field: which part of a file holds the load.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace gs::hotspot {

inline constexpr size_t kMaxFieldBytes = 256;
inline constexpr std::string_view kSglangCountsKey = "logical_count";

// The first few, quoted, for a message.
std::string ListOfFields(std::span<const std::string> names);

// The name that the user stated, or the only one, or the only one that a server gives its load.
// `noun` says what the names stand for.
std::string ChooseField(std::span<const std::string> names, const std::string& stated,
                        std::string_view noun);

}  // namespace gs::hotspot
