// Finds Gelu in its Erf and Tanh spellings.
#include <cmath>
#include <numbers>

#include "passes/fusion.hpp"

namespace gs::lowering {
namespace {

constexpr int64_t kGeluOpset = 20;
constexpr double kCubeWeight = 0.044715;

// erf(x / sqrt(2))
bool IsErfGate(const Rewriter& graph, ValueId id, ValueId x) {
  return graph.ScaledBy(graph.Operand(id, "Erf"), 1 / std::numbers::sqrt2) == x;
}

// tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))
bool IsTanhGate(const Rewriter& graph, ValueId id, ValueId x) {
  const ValueId sum = graph.ScaledBy(graph.Operand(id, "Tanh"), std::sqrt(2 / std::numbers::pi));
  for (const auto& [linear, cubic] : graph.Commuted(sum, "Add")) {
    const Node* cube = graph.Producer(graph.ScaledBy(cubic, kCubeWeight), "Pow");
    if (linear == x && cube != nullptr && cube->input(0) == x &&
        graph.IsScalar(cube->input(1), 3)) {
      return true;
    }
  }
  return false;
}

// Unlike the other constants, a half is never rounded.
ValueId BeforeHalving(const Rewriter& graph, ValueId id) {
  const auto scaled = graph.Scaled(id);
  return scaled && scaled->second == 0.5F ? scaled->first : kNoValue;
}

// Each x and y for which the value is x * y / 2, wherever the half stands.
std::vector<std::array<ValueId, 2>> HalvedProducts(const Rewriter& graph, ValueId id) {
  std::vector<std::array<ValueId, 2>> products = graph.Commuted(BeforeHalving(graph, id), "Mul");
  for (const auto& [halved, other] : graph.Commuted(id, "Mul")) {
    if (const ValueId whole = BeforeHalving(graph, halved); whole != kNoValue) {
      products.push_back({whole, other});
      products.push_back({other, whole});
    }
  }
  return products;
}

std::optional<Node> FuseGelu(Rewriter& graph, const Node& root) {
  for (const auto& [x, one_plus_gate] : HalvedProducts(graph, root.outputs[0])) {
    const ValueId gate = graph.ShiftedBy(one_plus_gate, 1);
    const bool exact = IsErfGate(graph, gate, x);
    if (!exact && !IsTanhGate(graph, gate, x)) continue;
    Node gelu{.op = "Gelu", .opset = kGeluOpset, .inputs = {x}};
    gelu.attributes.SetString("approximate", exact ? "none" : "tanh");
    return gelu;
  }
  return std::nullopt;
}

const Fusion kGeluFusion({.name = "gelu",
                          .stage = Stage::kSpellings,
                          .rules = {FuseGelu},
                          .manner = {.backward = true}});

}  // namespace
}  // namespace gs::lowering
