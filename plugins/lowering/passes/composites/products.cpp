// FusedMatMul, FusedGemm and QGemm.
#include "gearshift/ops/products/joined.hpp"
#include "passes/composites/parts.hpp"

namespace gs::lowering {

void ExpandFusedMatMul(const Parts& parts) {
  const auto op = DefinitionOf<ops::FusedMatMul>(parts.whole());
  std::vector<ValueId> operands = parts.whole().inputs;
  for (size_t i = 0; i < operands.size(); ++i) {
    const gs_shape order = op.turns[i].Order(parts.value(operands[i]).shape.rank);
    if (std::is_sorted(begin(order), end(order))) continue;
    operands[i] = parts.Emit("Transpose", {operands[i]},
                             Attributes().SetInts("perm", {begin(order), end(order)}));
  }
  const ValueId product = parts.Emit("MatMul", operands);
  if (op.alpha == 1) return parts.Finish(product);
  const gs_type type = parts.value(parts.input(0)).type;
  const ValueId alpha =
      parts.Emit("Cast", {parts.Float(op.alpha)}, Attributes().SetInt("to", type));
  parts.Finish(parts.Emit("Mul", {product, alpha}));
}

void ExpandFusedGemm(const Parts& parts) {
  const AttributeReader given(parts.whole());
  const ops::FusedGemm op(given);
  const ValueId product = parts.Emit("Gemm", parts.whole().inputs,
                                     Attributes()
                                         .SetFloat("alpha", op.alpha)
                                         .SetFloat("beta", op.beta)
                                         .SetInt("transA", op.transposes_a ? 1 : 0)
                                         .SetInt("transB", op.transposes_b ? 1 : 0));
  Attributes parameters;
  for (const std::string_view name : ops::FusedGemm::kParameters) {
    if (!given.Has(name)) continue;
    parameters.SetFloat(std::string(name.substr(ops::FusedGemm::kPrefix.size())),
                        given.Float(name, 0));
  }
  parts.Finish(
      parts.Emit(std::string(ops::FusedGemm::Activation(given)).c_str(), {product}, parameters));
}

// One factor takes the sums to the result's units, so that it rounds as ONNX Runtime's does.
void ExpandQGemm(const Parts& parts) {
  using ops::QGemm;
  const auto op = DefinitionOf<QGemm>(parts.whole());
  const auto matrix = [&](size_t input, bool transposes) {
    return transposes ? parts.Emit("Transpose", {parts.input(input)}) : parts.input(input);
  };
  ValueId sums = parts.Emit("MatMulInteger",
                            {matrix(QGemm::kA, op.transposes_a), matrix(QGemm::kB, op.transposes_b),
                             parts.input(QGemm::kAZero), parts.input(QGemm::kBZero)});
  if (parts.input(QGemm::kC) != kNoValue) sums = parts.Emit("Add", {sums, parts.input(QGemm::kC)});
  const ValueId a_scale = parts.Emit("Mul", {parts.Float(op.alpha), parts.input(QGemm::kAScale)});
  ValueId scale = parts.Emit("Mul", {a_scale, parts.input(QGemm::kBScale)});
  const bool rounds = parts.input(QGemm::kResultScale) != kNoValue;
  if (rounds) scale = parts.Emit("Div", {scale, parts.input(QGemm::kResultScale)});
  const ValueId result = parts.Emit("DequantizeLinear", {sums, scale}, AlongAxis(1));
  if (!rounds) return parts.Finish(result);
  parts.Finish(
      parts.Emit("QuantizeLinear", {result, parts.Float(1), parts.input(QGemm::kResultZero)}));
}

}  // namespace gs::lowering
