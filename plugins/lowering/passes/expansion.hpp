// Writes one node as several, while shapes are inferred.
#pragma once

#include <functional>

#include "graph/graph.hpp"

namespace gs::lowering {

// Infers a node and adds it to the graph, so that the next one can be made to suit it.
using VisitNode = std::function<void(Node)>;

class Expansion {
 public:
  static constexpr int64_t kOpset = 17;  // Of the nodes made here.

  Expansion(Graph& graph, const Node& root, const VisitNode& visit)
      : graph_(graph), root_(root), visit_(visit) {}

  Graph& graph() const { return graph_; }
  void Visit(Node node) const { visit_(std::move(node)); }

  // A node with one new output, for this graph or for a body.
  Node Make(Graph& graph, const char* op, std::vector<ValueId> inputs,
            Attributes attributes = {}) const;

  // Makes and visits a node, and returns its output.
  ValueId Emit(const char* op, std::vector<ValueId> inputs, Attributes attributes = {}) const;

  // The same for one of the root's outputs.
  void Give(ValueId output, const char* op, std::vector<ValueId> inputs,
            Attributes attributes = {}) const;

  // Visits the nodes of one of the root's bodies, and returns what stands for its outputs. `inputs`
  // are its declared ones. A suffix keeps the names of several copies apart.
  std::vector<ValueId> Inline(Body body, std::vector<ValueId> inputs = {},
                              const std::string& suffix = "") const;

  ValueId List(Graph& graph, const std::vector<int64_t>& elements) const {
    return graph.AddConstant(root_.name + "/constant", elements);
  }

  template <typename T>
  ValueId Scalar(Graph& graph, T value) const {
    return graph.Add({root_.name + "/constant", kTypeOf<T>, gs_shape{},
                      Constant::CopyOf(std::as_bytes(std::span(&value, 1)))});
  }

 private:
  Graph& graph_;
  const Node& root_;
  const VisitNode& visit_;
};

}  // namespace gs::lowering
