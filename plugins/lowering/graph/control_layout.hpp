// Where If, Loop and ByRank keep their bodies and operands.
#pragma once

#include "graph/graph.hpp"

namespace gs::lowering {

inline constexpr size_t kMaxBodyDepth = 100;

// If's bodies.
inline constexpr size_t kThen = 0;
inline constexpr size_t kElse = 1;

// The inputs of a Loop, and of its body, where the count is that of the iterations so far.
inline constexpr size_t kLoopCount = 0;
inline constexpr size_t kLoopCondition = 1;
inline constexpr size_t kFirstCarried = 2;

// A Loop's body gives the condition, then the carried values, then those that are stacked.
inline constexpr size_t kFirstLoopResult = 1;

// A Loop's attribute: the carried sequences for which its body gives only the new items.
inline constexpr const char* kExtended = "gearshift.extended";

// A ByRank's attribute: the inputs whose last sizes also choose its program.
inline constexpr const char* kByLength = "by_length";

}  // namespace gs::lowering
