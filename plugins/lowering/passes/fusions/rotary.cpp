// Finds a rotary position embedding: x * cos + rotate_half(x) * sin.
#include "gearshift/cpp/broadcast.hpp"
#include "gearshift/ops/movement/concat.hpp"
#include "passes/fusion.hpp"
#include "passes/fusions/halves.hpp"
#include "passes/fusions/head_operand.hpp"

namespace gs::lowering {
namespace {

bool IsRotated(const Rewriter& graph, ValueId id, ValueId x) {
  const Node* concat = graph.Producer(id, "Concat");
  return concat != nullptr && concat->inputs.size() == 2 &&
         ResolveAxis(DefinitionOf<ops::Concat>(*concat).axis, graph.rank(id)) == kHeadsRank - 1 &&
         IsHalfOf(graph, graph.Operand(concat->inputs[0], "Neg"), Half::kSecond, x) &&
         IsHalfOf(graph, concat->inputs[1], Half::kFirst, x);
}

std::optional<Node> RotaryFor(const Rewriter& graph, ValueId x, ValueId cos, ValueId sin) {
  const int64_t size = SizeFromEnd(graph.shape(x), 1);
  if (graph.rank(x) != kHeadsRank || SizeFromEnd(graph.shape(cos), 1) != size ||
      SizeFromEnd(graph.shape(sin), 1) != size) {
    return std::nullopt;
  }
  const HeadOperand plain{x, InOrder(kHeadsRank)};
  HeadOperand operand = PeelOperand(graph, plain, Peel::kTransposes);
  if (operand.axes.back() != plain.axes.back()) operand = plain;
  Node rotary = FusedNode("Rotary", {operand.source, cos, sin});
  rotary.attributes.SetInts("perm", operand.axes);
  return rotary;
}

std::optional<Node> FuseRotary(Rewriter& graph, const Node& root) {
  for (const auto& [straight, turned] : graph.Commuted(root.outputs[0], "Add")) {
    for (const auto& [x, cos] : graph.Commuted(straight, "Mul")) {
      for (const auto& [rotated, sin] : graph.Commuted(turned, "Mul")) {
        if (IsRotated(graph, rotated, x)) return RotaryFor(graph, x, cos, sin);
      }
    }
  }
  return std::nullopt;
}

const Fusion kRotaryFusion({.name = "rotary", .stage = Stage::kSpellings, .rules = {FuseRotary}});

}  // namespace
}  // namespace gs::lowering
