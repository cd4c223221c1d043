// Runs the fusions that plugins bring, through gearshift/draft/fusion.h.
#pragma once

#include "passes/placer.hpp"

namespace gs::lowering {

// Those that come after our own, or else those that come before.
void ApplyPluginFusions(Graph& graph, const Placer& placer, bool late);

}  // namespace gs::lowering
