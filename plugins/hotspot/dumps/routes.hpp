// Arrays of the experts that tokens chose.
#pragma once

#include <string_view>

#include "arrays/expert_windows.hpp"
#include "dumps/sparse_load.hpp"

namespace gs::hotspot {

// vLLM's names for an array of [tokens, layers, top_k].
inline constexpr std::string_view kVllmRouteNames[] = {"prompt_routed_experts", "routed_experts"};

// The source as if the user had stated what an array of this name is known to hold.
LoadSource WithContentsOfName(LoadSource source, std::string_view name);

// With two axes, the rows are one layer's tokens.
void CountRoutes(const ExpertWindows& ids, gs_load_contents order, SparseLoad& load);

}  // namespace gs::hotspot
