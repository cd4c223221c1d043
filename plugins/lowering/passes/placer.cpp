#include "passes/placer.hpp"

#include <algorithm>

#include "gearshift/ops/types.hpp"
#include "graph/forms.hpp"

namespace gs::lowering {
namespace {

// Every subset of the inputs that may stay narrow is tried.
constexpr size_t kMaxCarriedInputs = 8;

// Offers one node to a backend, in the types in which it could run.
class Offer {
 public:
  Offer(const Target& target, const Graph& graph, const Node& node, const gs_node* written)
      : target_(target),
        graph_(graph),
        node_(node),
        op_(target.registry().OperatorFor(node)),
        written_(written) {}

  // Returns whether there is a choice of types.
  bool FindHalves(const Placer::IsWide& is_wide) {
    // CastLike and BitCast mean something else with another type.
    if (!node_.bodies.empty() || node_.Is("CastLike") || node_.Is("BitCast")) return false;
    if (TouchesItems(graph_, node_)) return false;  // Items keep their type.
    for (size_t i = 0; i < node_.inputs.size(); ++i) {
      const ValueId id = node_.inputs[i];
      // A kernel would update a copy of its state.
      if (id == kNoValue || !IsHalf(graph_.values[id].type) || graph_.values[id].is_state) continue;
      halves_.push_back(i);
      if (graph_.values[id].constant) continue;
      if (is_wide && is_wide(id)) {
        reads_wide_ = true;
      } else {
        narrow_.push_back(i);
      }
    }
    return !halves_.empty();
  }

  std::optional<Place> AsWritten(bool accelerator) const {
    if (!Claims(accelerator, written_)) return std::nullopt;
    return Place{.on_accelerator = accelerator};
  }

  std::optional<Place> Widened(bool accelerator) const { return Widening(halves_, accelerator); }

  // The form that needs the fewest casts, if the backend takes it.
  std::optional<Place> Preferred(bool accelerator, bool follows_operands) const {
    if (reads_wide_ && (follows_operands || !narrow_.empty())) {
      auto place = narrow_.empty() ? Widened(accelerator) : Carrying(accelerator);
      if (place) return place;
    }
    if (auto place = AsWritten(accelerator)) return place;
    return reads_wide_ ? std::nullopt : Carrying(accelerator);
  }

 private:
  bool Claims(bool accelerator, const gs_node* bound) const {
    if (!NeedsKernel(node_, op_)) return true;
    try {
      return accelerator ? target_.AcceleratorClaims(node_, bound)
                         : target_.CpuClaims(node_, bound);
    } catch (const Error&) {
      return false;  // It is reported if the node is still there after the passes.
    }
  }

  // In float32, apart from what the node carries from inputs to outputs, as attention its cache.
  std::optional<Place> Carrying(bool accelerator) const {
    if (node_.outputs.size() < 2 || narrow_.size() > kMaxCarriedInputs) return std::nullopt;
    // Each subset comes before its own subsets.
    for (size_t subset = (size_t{1} << narrow_.size()) - 1; subset > 0; --subset) {
      std::vector<size_t> inputs = halves_;
      for (size_t bit = 0; bit < narrow_.size(); ++bit) {
        if ((subset >> bit & 1) != 0) std::erase(inputs, narrow_[bit]);
      }
      std::optional<Place> place = Widening(inputs, accelerator);
      if (place && std::ranges::any_of(place->output_types, IsHalf) &&
          std::ranges::count(place->output_types, GS_FLOAT32) > 0) {
        return place;
      }
    }
    return std::nullopt;
  }

  // Nothing unless a kernel takes these inputs in float32, and only 16-bit outputs change type.
  std::optional<Place> Widening(const std::vector<size_t>& inputs, bool accelerator) const {
    if (inputs.empty()) return std::nullopt;
    LoadTimeNode bound(graph_, node_);
    for (size_t i = 0; i < node_.inputs.size(); ++i) {
      if (std::ranges::count(inputs, i) > 0) {
        bound.input(i).type = GS_FLOAT32;
      } else if (node_.inputs[i] != kNoValue && IsValueInput(op_, i)) {
        const ConstantPtr& known = graph_.values[node_.inputs[i]].constant;
        if (known) bound.Supply(i, known);
      }
    }
    try {
      ShapeFunction(op_, bound.get()).Infer(bound.get());
    } catch (const Error&) {
      return std::nullopt;
    }
    std::vector<gs_type> types(node_.outputs.size());
    for (size_t i = 0; i < types.size(); ++i) {
      if (node_.outputs[i] == kNoValue) continue;
      types[i] = bound.output(i).type;
      const gs_type before = written_->outputs[i]->type;
      if (types[i] != before && (!IsHalf(before) || types[i] != GS_FLOAT32)) return std::nullopt;
    }
    if (!Claims(accelerator, bound.get())) return std::nullopt;
    return Place{accelerator, inputs, std::move(types)};
  }

  const Target& target_;
  const Graph& graph_;
  const Node& node_;
  const gs_operator& op_;
  const gs_node* written_;
  std::vector<size_t> halves_;  // The inputs of 16 bits.
  std::vector<size_t> narrow_;  // Those of them that each run would have to cast.
  bool reads_wide_ = false;
};

}  // namespace

Placer::Placer(const Target& target, Scope scope, Types types)
    : target_(target),
      has_accelerator_(scope == Scope::kModel && target.devices().accelerator() != nullptr),
      types_(types) {}

std::optional<Place> Placer::Find(const Graph& graph, const Node& node, const gs_node* written,
                                  const IsWide& is_wide) const {
  Offer offer(target_, graph, node, written);
  std::optional<Place> place;
  if (types_ == Types::kAsWritten || !offer.FindHalves(is_wide)) {
    if (has_accelerator_) place = offer.AsWritten(/*accelerator=*/true);
    return place ? place : offer.AsWritten(/*accelerator=*/false);
  }
  // An accelerator computes in 16 bits whenever it can, or one node on the CPU would widen all
  // that follow it. Nor is a table widened just so that the accelerator can move its elements.
  const bool computes = Computes(graph, node);
  if (has_accelerator_) {
    place = offer.Preferred(/*accelerator=*/true, /*follows_operands=*/!computes);
    if (!place && computes) place = offer.Widened(/*accelerator=*/true);
  }
  if (!place) place = offer.Preferred(/*accelerator=*/false, /*follows_operands=*/true);
  if (!place) place = offer.Widened(/*accelerator=*/false);
  if (!place && has_accelerator_ && !computes) place = offer.Widened(/*accelerator=*/true);
  return place;
}

bool Placer::Computes(const Graph& graph, const Node& node) const {
  constexpr uint64_t kNoArithmetic =
      GS_OPERATOR_VIEW | GS_OPERATOR_MOVES_ONLY | GS_OPERATOR_SHAPE_ONLY;
  const auto is_sizes = [&](ValueId id) {
    return graph.values[id].type == GS_INT64 && graph.values[id].shape.rank <= 1;
  };
  return !HasFlag(target_.registry().OperatorFor(node), kNoArithmetic) && !node.Is("Cast") &&
         !std::ranges::all_of(Present(node.outputs), is_sizes);
}

bool Placer::Accelerates(const Graph& graph, const Node& node, const gs_node* written) const {
  if (!has_accelerator_ || !Computes(graph, node)) return false;
  const std::optional<Place> place = Find(graph, node, written);
  return place && place->on_accelerator;
}

}  // namespace gs::lowering
