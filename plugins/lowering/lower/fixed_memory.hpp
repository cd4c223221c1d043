// The workspace of the static models, in each of the three states of fixed feature memory.
#pragma once

#include <array>
#include <vector>

#include "lower/global_data.hpp"

namespace gs::lowering {

inline constexpr std::array kWorkspacePlacements = {Placement::kCpu, Placement::kAccelerator};

// Enters the static models' need for each type that the caller has left open.
void EnterFixedMemoryNeeds(LoweringGlobalData& global);

// Once for each Main, on its root. The kernels that it returns must come before all launches, and
// be held until the streams are idle.
std::vector<ValueHolder> LowerWorkspaces(LoweringGlobalData& global);

// These are by placement, with null where there is none. Init sees only the fixed ones.
std::vector<Holder<gs_memory>> WorkspacesAtLoad(const LoweringGlobalData& global);
std::vector<Holder<gs_memory>> WorkspacesOfRun(const LoweringGlobalData& global);

}  // namespace gs::lowering
