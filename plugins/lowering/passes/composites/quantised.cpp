// The quantised operators of com.microsoft that are no products.
#include "gearshift/ops/quantisation/elementwise.hpp"
#include "gearshift/ops/quantisation/layers.hpp"
#include "passes/composites/parts.hpp"

namespace gs::lowering {
namespace {

bool AreEqualConstants(const Parts& parts, size_t first, size_t second) {
  const ConstantPtr a = parts.value(parts.input(first)).constant;
  const ConstantPtr b = parts.value(parts.input(second)).constant;
  return a && b && std::ranges::equal(a->bytes(), b->bytes());
}

// The bytes of one input, with the scale and the zero point that start at another.
ValueId Requantised(const Parts& parts, size_t codes, size_t scale) {
  if (AreEqualConstants(parts, codes + 1, scale) &&
      AreEqualConstants(parts, codes + 2, scale + 1)) {
    return parts.input(codes);
  }
  return parts.EmitAny({kMicrosoftDomain, "QLinearLeakyRelu"},
                       {parts.input(codes), parts.input(codes + 1), parts.input(codes + 2),
                        parts.input(scale), parts.input(scale + 1)},
                       Attributes().SetFloat("alpha", 1))[0];
}

// For an ops::OneScaledInput.
void ComputeInFloats(const Parts& parts, const Parts::Operator& op, Attributes attributes) {
  constexpr size_t kScale = ops::OneScaledInput::kResultScale;
  const ValueId x =
      parts.Emit("DequantizeLinear", {parts.input(0), parts.input(1), parts.input(2)});
  const ValueId y = parts.EmitAny(op, {x}, std::move(attributes))[0];
  parts.Finish(parts.Emit("QuantizeLinear", {y, parts.input(kScale), parts.input(kScale + 1)},
                          Attributes().SetInt("output_dtype", parts.value(parts.input(0)).type)));
}

}  // namespace

void ExpandConversion(const Parts& parts) {
  const Node& whole = parts.whole();
  parts.Give(parts.output(0), whole.op.c_str(), whole.inputs, whole.attributes);
}

void ExpandQLinearConcat(const Parts& parts) {
  using ops::QLinearConcat;
  std::vector<ValueId> inputs;
  for (size_t i = QLinearConcat::kFirstPart; i < parts.whole().inputs.size();
       i += ops::kScaledInputs) {
    inputs.push_back(Requantised(parts, i, QLinearConcat::kResultScale));
  }
  parts.Finish(parts.Emit("Concat", inputs, parts.whole().attributes));
}

void ExpandQLinearWhere(const Parts& parts) {
  using ops::QLinearWhere;
  parts.Finish(
      parts.Emit("Where", {parts.input(QLinearWhere::kCondition),
                           Requantised(parts, QLinearWhere::kX, QLinearWhere::kResultScale),
                           Requantised(parts, QLinearWhere::kY, QLinearWhere::kResultScale)}));
}

void ExpandQLinearSoftmax(const Parts& parts) {
  const auto op = DefinitionOf<ops::QLinearSoftmax>(parts.whole());
  ComputeInFloats(parts, {"", "Softmax", std::min(op.opset, Expansion::kOpset)},
                  AlongAxis(op.axis));
}

void ExpandQLinearReduceMean(const Parts& parts) {
  ComputeInFloats(parts, {"", "ReduceMean", Expansion::kOpset}, parts.whole().attributes);
}

void ExpandQAttention(const Parts& parts) {
  using ops::QAttention;
  std::vector<ValueId> factors;
  for (const size_t i :
       {QAttention::kX, QAttention::kWeight, QAttention::kXScale, QAttention::kWeightScale,
        QAttention::kXZero, QAttention::kWeightZero, QAttention::kBias}) {
    factors.push_back(parts.input(i));
  }
  const ValueId joined = parts.EmitAny({kMicrosoftDomain, "MatMulIntegerToFloat"}, factors)[0];
  std::vector<ValueId> inputs =
      parts.EmitAny({"", "Split", Expansion::kOpset, 3}, {joined}, AlongAxis(2));
  inputs.insert(inputs.end(), {kNoValue, parts.input(QAttention::kMask), kNoValue});
  const ValueId past = parts.input(QAttention::kPast);
  for (int64_t half = 0; half < 2 && past != kNoValue; ++half) {
    inputs.push_back(parts.Emit("Gather", {past, parts.Scalar(parts.graph(), half)}));
  }

  const auto op = DefinitionOf<QAttention>(parts.whole());
  const bool has_cache = past != kNoValue || parts.output(QAttention::kPresent) != kNoValue;
  const std::vector<ValueId> results =
      parts.EmitAny({kMicrosoftDomain, "MultiHeadAttention", 1, has_cache ? 3U : 1U}, inputs,
                    Attributes()
                        .SetInt("num_heads", op.head_count)
                        .SetFloat("scale", op.scale)
                        .SetFloat("mask_filter_value", op.mask_value)
                        .SetInt("unidirectional", op.causal ? 1 : 0));
  parts.Finish(results[0]);
  if (!has_cache) return;
  const auto half = [&](size_t i) {
    return parts.Emit("Unsqueeze", {results[i], parts.Integers({0})});
  };
  parts.Finish(
      parts.Emit("Concat", {half(ops::KvCache::kPresentKey), half(ops::KvCache::kPresentValue)},
                 AlongAxis(0)),
      QAttention::kPresent);
}

void ExpandQEmbedNormalization(const Parts& parts) {
  using Op = ops::QEmbedNormalization;
  const auto dequantised = [&](Op::Input codes, ValueId rows = kNoValue) {
    return parts.EmitAny({"gearshift", "Dequantize"},
                         {parts.input(codes), parts.input(Op::ScaleOf(codes)),
                          parts.input(Op::ZeroOf(codes)), rows})[0];
  };
  const auto number = [&](int64_t value) { return parts.Scalar(parts.graph(), value); };
  const ValueId ids = parts.input(Op::kWordIds);
  const ValueId sizes = parts.Emit("Shape", {ids});
  const ValueId places =
      parts.Emit("Range", {number(0), parts.Emit("Gather", {sizes, number(1)}), number(1)});
  ValueId sum =
      parts.Emit("Add", {dequantised(Op::kWords, ids), dequantised(Op::kPositions, places)});
  if (const ValueId segments = parts.input(Op::kSegmentIds); segments != kNoValue) {
    sum = parts.Emit("Add", {sum, dequantised(Op::kSegments, segments)});
  }
  parts.Finish(
      parts.Emit("LayerNormalization", {sum, dequantised(Op::kGamma), dequantised(Op::kBeta)},
                 Attributes().SetFloat("epsilon", DefinitionOf<Op>(parts.whole()).epsilon)));

  const ValueId mask =
      parts.input(Op::kMask) != kNoValue ? parts.input(Op::kMask) : parts.Emit("Sub", {ids, ids});
  parts.Finish(
      parts.Emit("ReduceSum", {mask, parts.Integers({1})}, Attributes().SetInt("keepdims", 0)),
      Op::kLengths);
}

}  // namespace gs::lowering
