// Sequences and optionals at load. One whose items are known dissolves into them, so that no run
// sees it. Any other is a tensor of packed items, whose contents are followed here.
#pragma once

#include <unordered_map>

#include "passes/expansion.hpp"

namespace gs::lowering {

// True for ONNX's operators on sequences and optionals, but for SequenceMap, which has a body.
bool IsItemsOperator(const Node& node);

// Returns the form of output 0, and tells the node what its definition needs to know of the items.
Value InferItems(const Graph& graph, Node& node);

class KnownSequences {
 public:
  explicit KnownSequences(Graph& graph) : graph_(graph) {}

  // Replaces a node that InferItems has accepted, if its items are known. False if it stays.
  bool Dissolve(const Expansion& expansion, const Node& node);

  // Replaces a SequenceMap: by its body for each item, or else by a Loop.
  void ExpandMap(const Expansion& expansion, const Node& map) const;

 private:
  using Items = std::vector<ValueId>;

  const Items* Find(ValueId id) const;
  bool DissolveSplit(const Expansion& expansion, const Node& node) const;
  bool DissolveOptional(const Expansion& expansion, const Node& node);
  bool DissolveUse(const Expansion& expansion, const Node& node, Items items) const;
  bool UnrollMap(const Expansion& expansion, const Node& map) const;

  Graph& graph_;
  std::unordered_map<ValueId, Items> items_;
};

}  // namespace gs::lowering
