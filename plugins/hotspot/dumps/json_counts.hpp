// Nested JSON lists of numbers.
#pragma once

#include <vector>

#include "arrays/expert_windows.hpp"
#include "dumps/json_file.hpp"

namespace gs::hotspot {

// Two or three levels of lists, none ragged. The windows borrow `numbers`, which must be empty.
ExpertWindows ReadNestedLists(const JsonValue& all, std::vector<double>& numbers,
                              bool may_be_ids = false);

}  // namespace gs::hotspot
