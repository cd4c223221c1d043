#include "graph/node_binding.hpp"

#include <algorithm>

namespace gs::lowering {
namespace {

std::vector<gs_tensor> TensorsOf(const Graph& graph, const std::vector<ValueId>& ids) {
  std::vector<gs_tensor> tensors(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    if (ids[i] == kNoValue) continue;
    const Value& value = graph.values[ids[i]];
    tensors[i] = {value.type, value.Flags(), value.shape, {}};
  }
  return tensors;
}

}  // namespace

gs_node DescribeNode(const Node& node) {
  return {.struct_size = sizeof(gs_node),
          .attributes = node.attributes.items().data(),
          .attribute_count = node.attributes.items().size(),
          .name = node.name.c_str(),
          .domain = node.domain.c_str(),
          .op = node.op.c_str(),
          .opset = node.opset,
          .index = node.index};
}

NodeBinding::NodeBinding(const Node& node, std::vector<const gs_tensor*> inputs,
                         std::vector<gs_tensor*> outputs)
    : node_(DescribeNode(node)), inputs_(std::move(inputs)), outputs_(std::move(outputs)) {
  node_.inputs = inputs_.data();
  node_.input_count = inputs_.size();
  node_.outputs = outputs_.data();
  node_.output_count = outputs_.size();
}

bool NodeBinding::AllOutputsAreEmpty() const {
  return std::ranges::all_of(outputs_, [](const gs_tensor* output) {
    return output == nullptr || ElementCount(output->shape) == 0;
  });
}

LoadTimeNode::LoadTimeNode(const Graph& graph, const Node& node)
    : inputs_(TensorsOf(graph, node.inputs)),
      outputs_(TensorsOf(graph, node.outputs)),
      binding_(node, PointersTo<const gs_tensor>(inputs_, node.inputs),
               PointersTo<gs_tensor>(outputs_, node.outputs)) {}

void LoadTimeNode::Supply(size_t i, const ConstantPtr& elements) {
  supplied_.push_back(Aligned(ForOneUse(elements), ElementBytes(inputs_[i].type)));
  Show(i, *supplied_.back());
}

void LoadTimeNode::Show(size_t i, const Constant& elements) {
  inputs_[i].memory = {const_cast<std::byte*>(elements.bytes().data()), 0};
  if (elements.is_mapped()) inputs_[i].flags |= GS_TENSOR_MAPPED;
}

}  // namespace gs::lowering
