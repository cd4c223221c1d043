#include "onnx/nibbles.hpp"

#include "gearshift/ops/define.hpp"
#include "gearshift/ops/quantisation/conversions.hpp"
#include "graph/node_binding.hpp"

namespace gs::lowering {
namespace {

// Zero points are few, and get a byte each.
Value WithByteElements(const Value& value) {
  const bool is_signed = value.type == kInt4;
  AlignedBytes bytes(ElementCount(value.shape));
  for (size_t i = 0; i < bytes.size(); ++i) {
    const int nibble = std::to_integer<int>(value.constant->bytes()[i / 2]) >> (i % 2 * 4) & 15;
    bytes.data()[i] = static_cast<std::byte>(is_signed ? (nibble ^ 8) - 8 : nibble);
  }
  return {value.name, is_signed ? GS_INT8 : GS_UINT8, value.shape,
          std::make_shared<Constant>(std::move(bytes))};
}

void RewriteForBytes(Graph& graph, Node& node) {
  const gs_node described = DescribeNode(node);
  const auto [form, type] = ops::ReadStrictly<ops::Dequantize>(gs::Node(&described));
  Require(node.inputs.size() <= form.zero + 1, "it has too many inputs");
  Require(!form.packs_rows || node.input(form.indices) != kNoValue, "the indices are missing");
  const Value codes = graph.values[node.inputs[0]];
  ValueId zero = node.input(form.zero);
  if (zero != kNoValue) {
    Require(graph.values[zero].type == codes.type, "the zero point must be a constant of ",
            TypeName(codes.type));
    zero = graph.Add(WithByteElements(graph.values[zero]));
  }
  const gs_shape length = MakeShape({static_cast<int64_t>(codes.constant->size())});
  std::vector inputs{graph.Add({codes.name, GS_UINT8, length, codes.constant}),
                     node.input(form.scale), zero};
  if (form.packs_rows) inputs.push_back(node.input(form.indices));
  node.domain = "gearshift";
  node.op = "Dequantize";
  node.opset = 1;
  node.inputs = std::move(inputs);
  node.attributes = {};
  node.attributes.SetInt("axis", form.axis)
      .SetInt("output_dtype", type)
      .SetInt("block_size", form.block)
      .SetInt(StoredElements::kNibbleType, codes.type)
      .SetInts(StoredElements::kNibbleShape, {begin(codes.shape), end(codes.shape)});
  if (form.packs_rows) node.attributes.SetInt("gather_axis", form.gather_axis);
}

}  // namespace

void ReadNibblesAsBytes(Graph& graph, Refusals& refusals) {
  const auto holds_nibbles = [&](ValueId id) {
    return id != kNoValue && IsNibble(graph.values[id].type);
  };
  const auto refuse_nibbles = [&](const std::vector<ValueId>& ids) {
    for (const ValueId id : ids | std::views::filter(holds_nibbles)) {
      refusals.Add(StrCat("weight: elements of ", TypeName(graph.values[id].type),
                          " are not supported, except as the data of DequantizeLinear or "
                          "GatherBlockQuantized"),
                   graph.values[id].name);
    }
  };
  for (Node& node : graph.nodes) {
    if (holds_nibbles(node.input(0)) &&
        (node.Is("DequantizeLinear") ||
         node.QualifiedOp() == "com.microsoft.GatherBlockQuantized")) {
      WithContext([&] { RewriteForBytes(graph, node); }, node);
    }
    refuse_nibbles(node.inputs);
  }
  refuse_nibbles(graph.outputs);
  for (Value& value : graph.values) {
    if (IsNibble(value.type)) value = {.name = value.name};
  }
}

}  // namespace gs::lowering
