// Ranks that only a run can tell. Operators and kernels never see one: their nodes are set aside
// in the body of a ByRank node, which is compiled for each set of ranks that a run brings.
#pragma once

#include <unordered_set>

#include "graph/node_binding.hpp"
#include "passes/expansion.hpp"
#include "target/target.hpp"

namespace gs::lowering {

struct ProbedOutputs {
  std::vector<Value> forms;       // One for each of the node's outputs.
  std::vector<ValueId> deciders;  // The inputs whose last sizes decide the outputs' ranks.
};

// True if an input's last size is open, and might be what a shape function lacks to tell a rank.
bool MayLackLength(const Graph& graph, const Node& node, const gs_operator& op);

// Tries the shape function on each rank that the inputs may have, and keeps what all results have
// in common. So an operator that takes only one rank gives a known one again.
ProbedOutputs ProbeRanks(const Graph& graph, const Node& node, const gs_operator& op,
                         LoadTimeNode& bound);

// Writes a Squeeze of whichever open sizes are 1 as a Reshape. False for any other node.
bool ExpandOpenSqueeze(const Expansion& expansion, const Node& node);

// Moves the nodes that meet an open rank into ByRank nodes, neighbours together.
void SetAsideOpenRanks(Graph& graph, const std::unordered_set<ValueId>& deciders);

}  // namespace gs::lowering
