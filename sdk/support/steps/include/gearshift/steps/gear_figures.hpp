// What a graph's gears have done, for people who watch a server.
#pragma once

#include "gearshift/cpp/hybrid.hpp"
#include "gearshift/io/step_output.hpp"

namespace gs {

// An object with `hits` and `misses`, in runs; `built`, `dropped`, `building` and `bytes`, of the
// gears that were added; and `list`, the busiest first: [{"shape": "batch=1, seq=8", "hits": 7}].
Json GearFigures(const GraphManager& manager, gs_graph_id id);

}  // namespace gs
