#include <cmath>

#include "gearshift/cpp/broadcast.hpp"
#include "passes/fusions.hpp"

namespace gs::lowering {
namespace {

constexpr size_t kAttentionRank = 4;  // Batch, head, position, feature.
constexpr int64_t kSoftmaxByAxisOpset = 13;

using Axes = std::vector<int64_t>;

Axes AxesOf(const Node& node, std::string_view attribute) {
  const auto perm = AttributeReader(node).Ints(attribute);
  if (perm.empty()) return {3, 2, 1, 0};
  Axes axes;
  for (const int64_t axis : perm) {
    axes.push_back(static_cast<int64_t>(ResolveAxis(axis, kAttentionRank)));
  }
  return axes;
}

// The one transpose that does `first`, then `second`.
Axes Compose(const Axes& first, const Axes& second) {
  Axes axes;
  for (const int64_t axis : second) axes.push_back(first[axis]);
  return axes;
}

// A matrix product's operand, as transpose(source, axes) * scale.
struct HeadOperand {
  ValueId source;
  Axes axes = {0, 1, 2, 3};
  float scale = 1;
};

HeadOperand PeelOperand(const Rewriter& graph, ValueId id, bool may_scale) {
  HeadOperand operand{id};
  while (graph.rank(operand.source) == kAttentionRank) {
    const auto scaled = graph.Scaled(operand.source);
    if (const Node* transpose = graph.Producer(operand.source, "Transpose")) {
      operand.axes = Compose(AxesOf(*transpose, "perm"), operand.axes);
      operand.source = transpose->input(0);
    } else if (may_scale && scaled && graph.rank(scaled->first) == kAttentionRank) {
      operand.scale *= scaled->second;
      operand.source = scaled->first;
    } else {
      break;
    }
  }
  return operand;
}

struct Scores {
  HeadOperand query;
  HeadOperand key;
  float scale;
  ValueId mask = kNoValue;
};

// query * key, scaled before or after the product.
std::optional<Scores> MatchUnmaskedScores(const Rewriter& graph, ValueId id) {
  float scale = 1;
  while (graph.SoleProducer(id, "Mul") != nullptr || graph.SoleProducer(id, "Div") != nullptr) {
    const auto scaled = graph.Scaled(id);
    if (!scaled) return std::nullopt;
    id = scaled->first;
    scale *= scaled->second;
  }
  const Node* product = graph.SoleProducer(id, "MatMul");
  if (product == nullptr) return std::nullopt;
  Scores scores{PeelOperand(graph, product->input(0), true),
                PeelOperand(graph, product->input(1), true), scale};
  scores.scale *= scores.query.scale * scores.key.scale;
  return std::isnormal(scores.scale) ? std::optional(scores) : std::nullopt;
}

std::optional<Scores> MatchScores(const Rewriter& graph, ValueId id) {
  if (graph.SoleProducer(id, "Add") == nullptr) return MatchUnmaskedScores(graph, id);
  for (const auto& [unmasked, mask] : graph.Commuted(id, "Add")) {
    if (std::optional<Scores> scores = MatchUnmaskedScores(graph, unmasked)) {
      scores->mask = mask;
      return scores;
    }
  }
  return std::nullopt;
}

std::optional<Node> FuseProducts(const Rewriter& graph, const Node& product) {
  const Node* softmax = graph.SoleProducer(product.input(0), "Softmax");
  if (softmax == nullptr || graph.rank(product.input(0)) != kAttentionRank) return std::nullopt;
  const int64_t default_axis = softmax->opset < kSoftmaxByAxisOpset ? 1 : -1;
  const int64_t axis = AttributeReader(*softmax).Int("axis", default_axis);
  const std::optional<Scores> scores = MatchScores(graph, softmax->input(0));
  if (!scores || ResolveAxis(axis, kAttentionRank) != kAttentionRank - 1) return std::nullopt;

  const HeadOperand value = PeelOperand(graph, product.input(1), false);
  Node attention{.domain = std::string(kFusedDomain),
                 .op = "Attention",
                 .opset = 1,
                 .inputs = {scores->query.source, scores->key.source, value.source, scores->mask}};
  attention.attributes.SetFloat("scale", scores->scale)
      .SetInts("q_perm", scores->query.axes)
      .SetInts("k_perm", scores->key.axes)
      .SetInts("v_perm", value.axes)
      .SetInts("output_perm", {0, 1, 2, 3});
  return attention;
}

std::optional<Node> AbsorbTranspose(const Rewriter& graph, const Node& transpose) {
  const Node* attention = graph.SoleProducer(transpose.input(0), "Attention", kFusedDomain);
  if (attention == nullptr) return std::nullopt;
  Node fused = *attention;
  fused.attributes.SetInts("output_perm",
                           Compose(AxesOf(*attention, "output_perm"), AxesOf(transpose, "perm")));
  return fused;
}

}  // namespace

std::optional<Node> FuseAttention(Rewriter& graph, const Node& root) {
  if (root.Is("MatMul")) return FuseProducts(graph, root);
  if (root.Is("Transpose")) return AbsorbTranspose(graph, root);
  return std::nullopt;
}

}  // namespace gs::lowering
