#include "passes/propagate.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "gearshift/ops/random/random.hpp"
#include "gearshift/ops/symbol.hpp"
#include "gearshift/ops/types.hpp"
#include "graph/forms.hpp"
#include "passes/composites/composites.hpp"
#include "passes/control_flow.hpp"
#include "passes/evaluate.hpp"
#include "passes/expand_scan.hpp"
#include "passes/open_ranks.hpp"
#include "passes/sequences.hpp"

namespace gs::lowering {
namespace {

// Folding trades memory for time. A node may grow its inputs by this much, and a graph by that.
constexpr size_t kNodeGrowthBytes = size_t{16} << 20;
constexpr size_t kGraphGrowthBytes = size_t{512} << 20;

// Shape arithmetic is followed in tensors of up to this many elements.
constexpr size_t kMaxSymbolicElements = 64;

std::span<const int64_t> Int64Elements(const Constant& constant) {
  return {reinterpret_cast<const int64_t*>(constant.bytes().data()),
          constant.bytes().size() / sizeof(int64_t)};
}

bool ReadsSymbols(const Node& node) {
  return node.Is("Reshape") || node.Is("Expand") || node.Is("ConstantOfShape");
}

class Propagator {
 public:
  Propagator(Graph& graph, const Target& target, Refusals& refusals, size_t max_folded_bytes)
      : graph_(graph), target_(target), refusals_(refusals), max_folded_bytes_(max_folded_bytes) {}

  void Run() {
    // Each gets a symbol of its own: equal names in a model do not promise equal sizes.
    for (const ValueId id : graph_.inputs) {
      Value& input = graph_.values[id];
      for (int64_t& size : std::span(input.shape.sizes, input.shape.rank)) {
        if (size < 0) size = NewSymbol();
      }
      WithContext([&] { RequireSensibleSize(input); }, "input '", input.name, "'");
    }
    for (Node& node : std::exchange(graph_.nodes, {})) Add(std::move(node));
    UseStandIns(graph_.outputs);
    SetAsideOpenRanks(graph_, deciders_);
  }

 private:
  enum class Fate { kStays, kReplaced };

  void Add(Node node) {
    Fate fate = Fate::kStays;
    if (!refusals_.Attempt(node, [&] { fate = Visit(node); })) {
      for (const ValueId id : Present(node.outputs)) graph_.values[id].type = 0;
    }
    if (fate == Fate::kStays) graph_.nodes.push_back(std::move(node));
  }

  void UseStandIns(std::vector<ValueId>& ids) const {
    for (ValueId& id : ids) {
      if (const auto found = stand_ins_.find(id); found != stand_ins_.end()) id = found->second;
    }
  }

  Fate Visit(Node& node) {
    UseStandIns(node.inputs);
    const gs_operator& op = target_.registry().OperatorFor(node);
    const auto is_typed = [&](ValueId id) { return graph_.values[id].type != 0; };
    if (!std::ranges::all_of(Present(node.inputs), is_typed)) return Fate::kStays;
    const Expansion expansion(graph_, node, visit_);
    if (!node.bodies.empty()) return VisitControlFlow(expansion, node);
    if (IsItemsOperator(node)) return VisitItems(expansion, node, op);
    if (PassOn(node, op) || (IsStandard(node) && ExpandOpenSqueeze(expansion, node))) {
      return Fate::kReplaced;
    }

    if (!Infer(node, op)) return Fate::kStays;
    // Folding or fusion would hide it.
    if (NeedsKernel(node, op)) target_.RefuseClash(graph_, node);
    if (IsStandard(node) && ExpandComposite(expansion, node)) return Fate::kReplaced;
    if (IsStandard(node) && IsIdentity(node)) {
      stand_ins_[node.outputs[0]] = node.inputs[0];
    } else if (!TryToFold(node, op) && IsStandard(node) && node.Is("Reshape")) {
      DetachFromShapeArithmetic(node);
    }
    return Fate::kStays;
  }

  Fate VisitControlFlow(const Expansion& expansion, Node& node) {
    if (node.Is("Scan")) {
      ExpandScan(expansion, node);
    } else if (node.Is("SequenceMap")) {
      sequences_.ExpandMap(expansion, node);
    } else if (!InlineDecidedBody(expansion, node)) {
      const std::vector<Value> results = InferControlFlow(graph_, node, target_);
      for (size_t i = 0; i < results.size(); ++i) SetOutput(node, i, results[i]);
      return Fate::kStays;
    }
    return Fate::kReplaced;
  }

  Fate VisitItems(const Expansion& expansion, Node& node, const gs_operator& op) {
    const ShapeFunction checked(op, LoadTimeNode(graph_, node).get());
    SetOutput(node, 0, InferItems(graph_, node));
    LoadTimeNode bound(graph_, node);
    SupplyValues(node, op, bound);
    ShapeFunction(op, bound.get()).Infer(bound.get());
    return sequences_.Dissolve(expansion, node) ? Fate::kReplaced : Fate::kStays;
  }

  // An Identity passes on what no other operator may be shown.
  bool PassOn(const Node& node, const gs_operator& op) {
    if (!node.Is("Identity") || node.input(0) == kNoValue) return false;
    const Value form = FormOf(graph_.values[node.inputs[0]]);
    if (!form.any_rank && !form.contents) return false;
    const ShapeFunction checked(op, LoadTimeNode(graph_, node).get());
    SetOutput(node, 0, form);
    stand_ins_[node.outputs[0]] = node.inputs[0];
    return true;
  }

  void SupplyValues(const Node& node, const gs_operator& op, LoadTimeNode& bound) const {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kNoValue || !IsValueInput(op, i)) continue;
      const Value& input = graph_.values[node.inputs[i]];
      if (input.constant) bound.Supply(i, input.constant);
      if (input.symbolic && IsStandard(node) && ReadsSymbols(node)) bound.Supply(i, input.symbolic);
    }
  }

  // False if the node meets a rank that only a run can tell.
  bool Infer(const Node& node, const gs_operator& op) {
    bool is_ranked = true;
    for (const ValueId id : Present(node.inputs)) {
      const Value& input = graph_.values[id];
      if (input.contents) {
        Fail(GS_INVALID_ARGUMENT, "'", input.name, "' is ", KindText(input), ", not a tensor");
      }
      is_ranked = is_ranked && !input.any_rank;
    }
    LoadTimeNode bound(graph_, node);
    SupplyValues(node, op, bound);
    if (is_ranked && InferRanked(node, op, bound)) return true;
    const ProbedOutputs probed = ProbeRanks(graph_, node, op, bound);
    deciders_.insert(probed.deciders.begin(), probed.deciders.end());
    for (size_t i = 0; i < node.outputs.size(); ++i) SetOutput(node, i, probed.forms[i]);
    return false;
  }

  bool InferRanked(const Node& node, const gs_operator& op, LoadTimeNode& bound) {
    try {
      ShapeFunction(op, bound.get()).Infer(bound.get());
    } catch (const Error& error) {
      if (error.code() != GS_UNSUPPORTED || !MayLackLength(graph_, node, op)) throw;
      return false;
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      SetOutput(node, i, FormOf(bound.output(i).type, bound.output(i).shape));
    }
    return true;
  }

  void SetOutput(const Node& node, size_t i, Value form) {
    if (node.outputs[i] == kNoValue) return;
    Require(form.type != 0 && form.shape.rank <= GS_MAX_RANK,
            "the operator gives no type and shape for output ", i);
    RequireSupport(ElementBytes(form.type) > 0, "elements of ", TypeName(form.type),
                   " are not supported");
    Value& output = graph_.values[node.outputs[i]];
    form.name = std::move(output.name);
    output = std::move(form);
    for (int64_t& size : std::span(output.shape.sizes, output.shape.rank)) {
      if (size < 0 && !IsSymbol(size)) size = NewSymbol();
    }
    RequireSensibleSize(output);
  }

  static void RequireSensibleSize(const Value& value) {
    gs_shape known = value.shape;
    std::replace_if(known.sizes, known.sizes + known.rank, IsSymbol, 1);
    ByteSize(value.type, known);
  }

  bool IsStandard(const Node& node) const { return target_.registry().IsStandard(node); }

  bool IsIdentity(const Node& node) const {
    if (node.Is("Dropout")) {
      const ValueId mode = node.input(ops::Dropout::kTraining);
      const ConstantPtr trains = mode != kNoValue ? graph_.values[mode].constant : nullptr;
      return node.outputs.size() == 1 &&
             (mode == kNoValue || (trains && trains->bytes()[0] == std::byte{0}));
    }
    if (!node.Is("Identity") && !node.Is("Cast") && !node.Is("Reshape")) return false;
    const Value& input = graph_.values[node.inputs[0]];
    const Value& output = graph_.values[node.outputs[0]];
    return node.Is("Reshape") ? input.shape == output.shape : input.type == output.type;
  }

  bool TryToFold(const Node& node, const gs_operator& op) {
    const auto is_static = [&](ValueId id) { return IsStatic(graph_.values[id].shape); };
    if (HasFlag(op, GS_OPERATOR_NEVER_FOLDED) ||
        !std::ranges::all_of(Present(node.outputs), is_static)) {
      return false;
    }
    const bool shape_only = HasFlag(op, GS_OPERATOR_SHAPE_ONLY);
    const auto is_known = [&](ValueId id) {
      return shape_only ? is_static(id) : graph_.values[id].constant != nullptr;
    };
    if (std::ranges::all_of(Present(node.inputs), is_known)) return TryToFoldConstants(node, op);
    if (!IsStandard(node) || node.outputs.size() != 1 || node.outputs[0] == kNoValue) return false;
    if (ElementCount(graph_.values[node.outputs[0]].shape) > kMaxSymbolicElements) return false;
    if (IsSizeArithmetic(node)) {
      const int64_t size = NewSymbol();
      graph_.values[node.outputs[0]].symbolic =
          Constant::CopyOf(std::as_bytes(std::span(&size, 1)));
      return false;
    }
    if (LooksForMinusOne(node)) return TryToFoldConstants(node, op);
    return CanFoldSymbols(node, op) && TryToFoldSymbols(node);
  }

  bool TryToFoldConstants(const Node& node, const gs_operator& op) {
    const size_t before = HasFlag(op, GS_OPERATOR_SHAPE_ONLY) ? 0 : TotalBytes(node.inputs);
    const size_t after = TotalBytes(node.outputs);
    if (after > max_folded_bytes_) return false;
    const size_t growth = WidensWeight(node) ? 0 : std::max(after, before) - before;
    if (growth > kNodeGrowthBytes || grown_bytes_ + growth > kGraphGrowthBytes) return false;
    grown_bytes_ += growth;
    std::vector<ConstantPtr> results = Evaluate(graph_, node, target_);
    if (results.empty() && IsStandard(node)) results = EvaluateHalfScalar(graph_, node, target_);
    for (size_t i = 0; i < results.size(); ++i) {
      if (node.outputs[i] != kNoValue) graph_.values[node.outputs[i]].constant = results[i];
    }
    return !results.empty();
  }

  // At any size, since its reader was fused and placed as one of a constant.
  bool WidensWeight(const Node& node) const {
    return node.Is("Cast") && IsHalf(graph_.values[node.inputs[0]].type) &&
           TotalBytes(node.outputs) == 2 * TotalBytes(node.inputs);
  }

  bool IsOneSize(ValueId id) const {
    const Value& value = graph_.values[id];
    const ConstantPtr& elements = value.constant ? value.constant : value.symbolic;
    if (!elements || value.type != GS_INT64 || ElementCount(value.shape) != 1) return false;
    const int64_t size = Int64Elements(*Aligned(elements, sizeof(int64_t)))[0];
    return size >= 0 || IsSymbol(size);
  }

  // A sum or product of sizes, such as past + sequence, is a size too.
  bool IsSizeArithmetic(const Node& node) const {
    const auto is_size = [&](ValueId id) { return IsOneSize(id); };
    return (node.Is("Add") || node.Is("Mul")) && std::ranges::all_of(node.inputs, is_size);
  }

  // torch writes Expand's sizes as Where(sizes == -1, 1, sizes), and no symbol stands for -1.
  bool LooksForMinusOne(const Node& node) const {
    if (!node.Is("Equal") || !graph_.values[node.inputs[0]].symbolic) return false;
    const ConstantPtr& other = graph_.values[node.inputs[1]].constant;
    return other && std::ranges::all_of(Int64Elements(*Aligned(other, sizeof(int64_t))),
                                        [](int64_t element) { return element == -1; });
  }

  // Kernels that only move elements can move symbols too.
  bool CanFoldSymbols(const Node& node, const gs_operator& op) const {
    if (graph_.values[node.outputs[0]].type != GS_INT64) return false;
    if (node.Is("Shape")) return true;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == kNoValue) continue;
      const Value& input = graph_.values[node.inputs[i]];
      const bool is_moved = node.Is("Where") ? i > 0 : i == 0 || node.Is("Concat");
      if (!input.constant && !(input.symbolic && is_moved)) return false;
    }
    return HasFlag(op, GS_OPERATOR_MOVES_ONLY) || node.Is("Where");
  }

  bool TryToFoldSymbols(const Node& node) {
    const std::vector<ConstantPtr> results = Evaluate(graph_, node, target_);
    if (results.empty()) return false;
    const bool is_constant = std::ranges::none_of(Int64Elements(*results[0]), IsSymbol);
    Value& output = graph_.values[node.outputs[0]];
    (is_constant ? output.constant : output.symbolic) = results[0];
    return is_constant;
  }

  // Exporters compute [batch, sequence, 12, 32] where the constant [0, 0, 12, 32] says the same.
  void DetachFromShapeArithmetic(Node& reshape) {
    const ConstantPtr symbolic = graph_.values[reshape.inputs[1]].symbolic;
    if (!symbolic) return;
    const gs_shape from = graph_.values[reshape.inputs[0]].shape;
    const auto wanted = Int64Elements(*symbolic);
    std::vector<int64_t> sizes(wanted.begin(), wanted.end());
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (sizes[axis] == 0) return;  // Its meaning depends on allowzero, which is about to change.
      if (!IsSymbol(sizes[axis])) continue;
      if (axis >= from.rank || from.sizes[axis] != sizes[axis]) return;
      sizes[axis] = 0;
    }
    reshape.inputs[1] = graph_.AddConstant(reshape.name + "/shape", sizes);
    reshape.attributes = {};
  }

  size_t TotalBytes(const std::vector<ValueId>& ids) const {
    size_t total = 0;
    for (const ValueId id : Present(ids)) {
      total += ByteSize(graph_.values[id].type, graph_.values[id].shape);
    }
    return total;
  }

  int64_t NewSymbol() { return next_symbol_++; }

  Graph& graph_;
  const Target& target_;
  Refusals& refusals_;
  size_t max_folded_bytes_;
  std::unordered_map<ValueId, ValueId> stand_ins_;  // What to read in place of a value.
  std::unordered_set<ValueId> deciders_;            // Their last sizes decide ranks.
  KnownSequences sequences_{graph_};
  const VisitNode visit_ = [this](Node node) { Add(std::move(node)); };
  int64_t next_symbol_ = kFirstSymbol;
  size_t grown_bytes_ = 0;
};

}  // namespace

void Propagate(Graph& graph, const Target& target, Refusals& refusals) {
  Propagator(graph, target, refusals, SIZE_MAX).Run();
}

void PropagateShapes(Graph& graph, const Target& target) {
  Refusals unreported;
  Propagator(graph, target, unreported, kMaxSymbolicElements * sizeof(int64_t)).Run();
}

}  // namespace gs::lowering
