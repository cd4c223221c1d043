#include "onnx/packed_constants.hpp"

#include "gearshift/ops/define.hpp"
#include "gearshift/ops/quantisation/conversions.hpp"
#include "graph/node_binding.hpp"

namespace gs::lowering {
namespace {

bool IsPacked(const Value& value) { return value.constant && IsPackedInFiles(value.type); }

Value AsInt8OrUint8(const Value& packed) {
  const Value codes = Unpacked(packed);
  AlignedBytes bytes(codes.constant->size());
  std::ranges::transform(codes.constant->bytes(), bytes.data(), [&](std::byte code) {
    return static_cast<std::byte>(
        static_cast<int>(FromSmallType(codes.type, std::to_integer<uint8_t>(code))));
  });
  const bool is_signed = codes.type == GS_INT4 || codes.type == GS_INT2;
  return {codes.name, is_signed ? GS_INT8 : GS_UINT8, codes.shape,
          std::make_shared<Constant>(std::move(bytes))};
}

bool DequantisesPackedIntegers(const Graph& graph, const Node& node) {
  const bool is_microsoft = node.domain == "com.microsoft";
  const bool gathers = is_microsoft && node.op == "GatherBlockQuantized";
  const bool dequantises = (is_microsoft || node.domain.empty()) && node.op == "DequantizeLinear";
  if ((!gathers && !dequantises) || node.input(0) == kNoValue) return false;
  const Value& codes = graph.values[node.input(0)];
  const ValueId zero = node.input(gathers ? 3 : 2);
  return IsPacked(codes) && Contains(ops::kSmallIntegers, codes.type) &&
         (zero == kNoValue ||
          (IsPacked(graph.values[zero]) && graph.values[zero].type == codes.type));
}

void RewriteForBytes(Graph& graph, Node& node) {
  const gs_node described = DescribeNode(node);
  const auto [form, type] = ops::ReadStrictly<ops::Dequantize>(gs::Node(&described));
  Require(node.inputs.size() <= form.zero + 1, "it has too many inputs");
  Require(!form.packs_rows || node.input(form.indices) != kNoValue, "the indices are missing");
  const Value codes = graph.values[node.inputs[0]];
  ValueId zero = node.input(form.zero);
  if (zero != kNoValue) zero = graph.Add(AsInt8OrUint8(graph.values[zero]));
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

Value Unpacked(Value constant) {
  if (!IsPacked(constant)) return constant;
  AlignedBytes bytes(ElementCount(constant.shape));
  UnpackElements(constant.type, ForOneUse(constant.constant)->bytes().data(),
                 {bytes.data(), bytes.size()});
  constant.constant = std::make_shared<Constant>(std::move(bytes));
  return constant;
}

void ResolvePackedConstants(Graph& graph) {
  if (std::ranges::none_of(graph.values, IsPacked)) return;
  for (Node& node : graph.nodes) {
    if (DequantisesPackedIntegers(graph, node))
      WithContext([&] { RewriteForBytes(graph, node); }, node);
  }
  const std::vector<size_t> readers = graph.CountReaders();
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    Value& value = graph.values[id];
    if (IsPacked(value)) value = readers[id] > 0 ? Unpacked(value) : Value{.name = value.name};
  }
}

}  // namespace gs::lowering
