// Presents a node to operators and kernels as a gs_node.
#pragma once

#include <vector>

#include "gearshift/node.h"
#include "graph/graph.hpp"

namespace gs::lowering {

// A gs_node with no tensors, for reading attributes. It borrows the node.
gs_node DescribeNode(const Node& node);

// A pointer to each tensor, and null where the node omits it.
template <typename T, typename Tensors>
std::vector<T*> PointersTo(Tensors& tensors, const std::vector<ValueId>& ids) {
  std::vector<T*> pointers(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) pointers[i] = ids[i] == kNoValue ? nullptr : &tensors[i];
  return pointers;
}

// Over tensors that live elsewhere.
class NodeBinding {
 public:
  NodeBinding(const Node& node, std::vector<const gs_tensor*> inputs,
              std::vector<gs_tensor*> outputs);
  NodeBinding(const NodeBinding&) = delete;
  NodeBinding& operator=(const NodeBinding&) = delete;

  const gs_node* get() const { return &node_; }

  // Kernels are not called then.
  bool AllOutputsAreEmpty() const;

 private:
  gs_node node_;
  std::vector<const gs_tensor*> inputs_;
  std::vector<gs_tensor*> outputs_;
};

// Over tensors of its own, which hold what the graph knows at load and have no memory.
class LoadTimeNode {
 public:
  LoadTimeNode(const Graph& graph, const Node& node);

  const NodeBinding& binding() const { return binding_; }
  const gs_node* get() const { return binding_.get(); }
  gs_tensor& input(size_t i) { return inputs_[i]; }
  gs_tensor& output(size_t i) { return outputs_[i]; }

  // Makes input i readable.
  void Supply(size_t i, const ConstantPtr& elements);

  // The same with no copy, and so at any alignment. It borrows the elements.
  void Show(size_t i, const Constant& elements);

 private:
  std::vector<gs_tensor> inputs_;
  std::vector<gs_tensor> outputs_;
  std::vector<ConstantPtr> supplied_;
  NodeBinding binding_;
};

}  // namespace gs::lowering
