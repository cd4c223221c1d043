// Finds Swish and HardSwish, spelled in plain operators, once no longer pattern wants their parts.
#include "gearshift/ops/elementwise/activations.hpp"
#include "passes/fusion.hpp"

namespace gs::lowering {
namespace {

constexpr int64_t kSwishOpset = 24;
constexpr int64_t kHardSwishOpset = 14;

// True if the value is Clip(x + 3, 0, 6).
bool IsRampOf(const Rewriter& graph, ValueId id, ValueId x) {
  const Node* clip = graph.Producer(id, "Clip");
  return clip != nullptr && graph.ClipBounds(*clip) == std::pair(0.0F, 6.0F) &&
         graph.ShiftedBy(clip->input(0), 3) == x;
}

bool IsHardGateOf(const Rewriter& graph, ValueId id, ValueId x) {
  const Node* gate = graph.Producer(id, "HardSigmoid");
  if (gate == nullptr) return IsRampOf(graph, graph.ScaledBy(id, 1.0 / 6), x);
  const auto op = DefinitionOf<ops::HardSigmoid>(*gate);
  return gate->input(0) == x && std::abs(op.alpha * 6 - 1) < 1e-6F && op.beta == 0.5F;
}

std::optional<Node> FuseSwish(Rewriter& graph, const Node& root) {
  const auto hard_swish = [](ValueId x) {
    return Node{.op = "HardSwish", .opset = kHardSwishOpset, .inputs = {x}};
  };
  const auto swish = [](ValueId x) {
    return Node{.op = "Swish", .opset = kSwishOpset, .inputs = {x}};
  };
  if (root.QualifiedOp() == "com.microsoft.QuickGelu" &&
      AttributeReader(root).Float("alpha", 0) == 1) {
    return swish(root.input(0));
  }
  for (const auto& [x, gate] : graph.Commuted(root.outputs[0], "Mul")) {
    if (graph.Operand(gate, "Sigmoid") == x) return swish(x);
    if (IsHardGateOf(graph, gate, x)) return hard_swish(x);
  }
  for (const auto& [x, ramp] : graph.Commuted(graph.ScaledBy(root.outputs[0], 1.0 / 6), "Mul")) {
    if (IsRampOf(graph, ramp, x)) return hard_swish(x);
  }
  return std::nullopt;
}

const Fusion kSwishFusion({.name = "swish", .stage = Stage::kProducts, .rules = {FuseSwish}});

}  // namespace
}  // namespace gs::lowering
