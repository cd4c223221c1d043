// The option kv_cache_in_place, which docs/guide/decoders.md describes.
#pragma once

#include <vector>

#include "gearshift/model.h"
#include "graph/graph.hpp"
#include "target/target.hpp"

namespace gs::lowering {

// Tells each attention node that its past and present are stored length-first, and returns those
// pairs of inputs and outputs. UNSUPPORTED if there are none, or if another node would misread one.
std::vector<gs_kv_cache> StoreCachesLengthFirst(Graph& graph, const Target& target);

}  // namespace gs::lowering
