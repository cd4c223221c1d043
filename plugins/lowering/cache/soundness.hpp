// A checksum shows that an entry is as it was written. This shows that its graph is one that
// compilation could have made, since all that follows relies on that.
#pragma once

#include "compile/compiled_graph.hpp"

namespace gs::lowering {

void RequireSoundGraph(const Graph& graph, const SelectedTasks& tasks, const Target& target);

void RequireSignature(const Graph& graph, const gs_signature& signature);

}  // namespace gs::lowering
