// Gives Attention the keys and values as they are stored: not repeated, and not joined to a past.
#include "gearshift/ops/attention/fused.hpp"
#include "gearshift/ops/movement/concat.hpp"
#include "gearshift/ops/movement/shape.hpp"
#include "passes/fusion.hpp"
#include "passes/fusions/head_operand.hpp"

namespace gs::lowering {
namespace {

// Attention's keys or values.
struct Side {
  size_t input;
  size_t past;
  const char* perm;
  std::array<int64_t, kHeadsRank>
      as_stored;  // The perm that reads them as [batch, head, token, feature].

  Axes axes() const { return {as_stored.begin(), as_stored.end()}; }
};

constexpr Side kKeys{
    ops::FusedAttention::kK, ops::FusedAttention::kPastKey, "k_perm", {0, 1, 3, 2}};
constexpr Side kValues{
    ops::FusedAttention::kV, ops::FusedAttention::kPastValue, "v_perm", {0, 1, 2, 3}};

bool ReadsAsStored(const Node& node) {
  if (node.domain != kFusedDomain || node.op != "Attention") return false;
  const auto op = DefinitionOf<ops::FusedAttention>(node);
  return node.input(kKeys.past) == kNoValue && AxesOf(op.k_order) == kKeys.axes() &&
         AxesOf(op.v_order) == kValues.axes();
}

void ReadFrom(const Rewriter& graph, ValueId source, const Side& side, Node& attention) {
  const HeadOperand operand = PeelOperand(graph, {source, side.axes()}, Peel::kTransposes);
  attention.inputs[side.input] = operand.source;
  attention.attributes.SetInts(side.perm, operand.axes);
}

// Concat(past, new) along the positions.
const Node* CacheOf(const Rewriter& graph, ValueId id) {
  const Node* concat = graph.Producer(id, "Concat");
  const bool matches =
      concat != nullptr && concat->inputs.size() == 2 && graph.rank(id) == kHeadsRank &&
      ResolveAxis(DefinitionOf<ops::Concat>(*concat).axis, kHeadsRank) == ops::kTokenAxis;
  return matches ? concat : nullptr;
}

struct Repeat {
  ValueId source;
  int64_t times;
  int64_t heads;  // Of the result, as is the batch.
  int64_t batch;
  bool stretches_only_heads;  // Provably so.
};

// Reshape(Expand(Unsqueeze(source, 2), [batch, heads, times, positions, features]), ...)
std::optional<Repeat> MatchRepeat(const Rewriter& graph, ValueId id) {
  const Node* merge = graph.Producer(id, "Reshape");
  const Node* expand = merge != nullptr ? graph.Producer(merge->input(0), "Expand") : nullptr;
  if (expand == nullptr) return std::nullopt;
  const ValueId source = graph.Operand(expand->input(0), "Unsqueeze");
  const gs_shape stored = graph.shape(source);
  const gs_shape wide = graph.shape(merge->input(0));
  const std::optional<gs_shape> asked = graph.Sizes(expand->input(1));
  const std::optional<gs_shape> merged = graph.Request(*merge);
  const auto [batch, heads, positions, features] =
      std::tuple(stored.sizes[ops::kBatchAxis], stored.sizes[ops::kHeadAxis],
                 stored.sizes[ops::kTokenAxis], stored.sizes[ops::kSizeAxis]);
  if (stored.rank != kHeadsRank || !asked || !merged || asked->rank != kHeadsRank + 1 ||
      merged->rank != kHeadsRank ||
      graph.shape(expand->input(0)) != MakeShape({batch, heads, 1, positions, features})) {
    return std::nullopt;
  }
  // Without a cache, dynamo's export leaves the number of stored heads to the Expand.
  const int64_t times = wide.sizes[2];
  if (wide.sizes[1] < 1 || times < 1 || !MayBeEqual(heads, wide.sizes[1]) ||
      !IsSameSize(features, wide.sizes[4])) {
    return std::nullopt;
  }
  Repeat repeat{source, times, wide.sizes[1] * times, wide.sizes[0], false};
  if (IsSameSize(batch, wide.sizes[0]) && IsSameSize(positions, wide.sizes[3]) &&
      graph.Requests(*merge, MakeShape({batch, repeat.heads, positions, features}))) {
    repeat.stretches_only_heads = heads == wide.sizes[1];
    return repeat;
  }
  // dynamo takes both sizes from other inputs. If the Expand would stretch one position into many,
  // so does Attention.
  repeat.batch = asked->sizes[0];
  const int64_t length = asked->sizes[3];
  const bool matches = positions < 0 && length < 0 &&
                       *merged == MakeShape({repeat.batch, repeat.heads, length, features});
  return matches ? std::optional(repeat) : std::nullopt;
}

// The parts of a cache have its batch too, whichever of their symbols it was given.
bool HasBatch(const Rewriter& graph, ValueId id, int64_t batch) {
  const auto has_it = [&](ValueId part) {
    return IsSameSize(graph.shape(part).sizes[ops::kBatchAxis], batch);
  };
  const Node* cache = CacheOf(graph, id);
  return has_it(id) || (cache != nullptr && std::ranges::any_of(cache->inputs, has_it));
}

// Attention that reads grouped keys and values in place of their repeats.
std::optional<Node> FuseRepeatedHeads(Rewriter& graph, const Node& root) {
  if (!ReadsAsStored(root) || DefinitionOf<ops::FusedAttention>(root).repeats > 0)
    return std::nullopt;
  const std::optional<Repeat> keys = MatchRepeat(graph, root.inputs[kKeys.input]);
  const std::optional<Repeat> values = MatchRepeat(graph, root.inputs[kValues.input]);
  if (!keys || !values || keys->times != values->times || keys->heads != values->heads) {
    return std::nullopt;
  }
  // One operand with the whole batch is enough, since the others broadcast against it.
  for (const int64_t batch : {keys->batch, values->batch}) {
    if (!HasBatch(graph, keys->source, batch) && !HasBatch(graph, values->source, batch)) {
      return std::nullopt;
    }
  }
  Node attention = root;
  ReadFrom(graph, keys->source, kKeys, attention);
  ReadFrom(graph, values->source, kValues, attention);
  attention.attributes.SetInt("kv_heads", keys->heads / keys->times).SetInt("repeats", keys->times);
  return attention;
}

// The Shape of a cache or of its repeats, from its parts. Masks are cut to that length, and could
// not otherwise be made before the Attention that writes the cache.
std::optional<Node> MeasureCacheByParts(Rewriter& graph, const Node& root) {
  if (!root.Is("Shape")) return std::nullopt;
  const auto scaled = [&](ValueId sizes, std::initializer_list<int64_t> factors) {
    const gs_shape all = MakeShape(factors);
    const auto shown = ops::Shape(AttributeReader(root)).Reported(all);
    return StandardNode("Mul", {sizes, graph.AddIntegers({shown.begin(), shown.end()})});
  };
  const auto measure = [&](ValueId id) {
    Node shape = root;
    shape.inputs = {id};
    return shape;
  };

  std::optional<Repeat> repeat = MatchRepeat(graph, root.input(0));
  if (repeat && !repeat->stretches_only_heads) repeat.reset();
  const ValueId stored = repeat ? repeat->source : root.input(0);
  const Node* cache = CacheOf(graph, stored);
  if (!repeat && cache == nullptr) return std::nullopt;
  Node sizes = measure(stored);
  if (cache != nullptr) {
    const ValueId past = graph.Emit(measure(cache->inputs[0]));
    const ValueId added = graph.Emit(scaled(graph.Emit(measure(cache->inputs[1])), {0, 0, 1, 0}));
    sizes = StandardNode("Add", {past, added});
  }
  return repeat ? scaled(graph.Emit(sizes), {1, repeat->times, 1, 1}) : sizes;
}

// Attention that also joins the past to the new keys and values.
std::optional<Node> FuseCache(Rewriter& graph, const Node& root) {
  if (!ReadsAsStored(root)) return std::nullopt;
  const Node* keys = CacheOf(graph, root.inputs[kKeys.input]);
  const Node* values = CacheOf(graph, root.inputs[kValues.input]);
  if (keys == nullptr || values == nullptr || keys == values) return std::nullopt;
  Node attention = root;
  attention.inputs.resize(std::max(root.inputs.size(), kValues.past + 1), kNoValue);
  for (const auto& [cache, side] : {std::pair(keys, kKeys), std::pair(values, kValues)}) {
    ReadFrom(graph, cache->inputs[1], side, attention);
    attention.inputs[side.past] = cache->inputs[0];
    attention.outputs.push_back(cache->outputs[0]);
  }
  return attention;
}

const Fusion kCacheFusion({.name = "attention_cache",
                           .stage = Stage::kAttentionInputs,
                           .rules = {FuseRepeatedHeads, MeasureCacheByParts, FuseCache}});

}  // namespace
}  // namespace gs::lowering
