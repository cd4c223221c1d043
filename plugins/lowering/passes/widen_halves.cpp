// Runs nodes of float16 and bfloat16 in float32, so that no kernel needs a 16-bit build.
#include <unordered_map>
#include <utility>

#include "gearshift/ops/types.hpp"
#include "passes/precision.hpp"

namespace gs::lowering {
namespace {

class HalfWidener {
 public:
  HalfWidener(Graph& graph, const Target& target) : graph_(graph), target_(target) {}

  bool Run() {
    for (Node& node : std::exchange(graph_.nodes, {})) {
      const std::optional<std::vector<gs_type>> types =
          WantsFloat32(node) ? WideOutputTypes(node) : std::nullopt;
      if (types) {
        Widen(std::move(node), *types);
      } else {
        graph_.nodes.push_back(std::move(node));
      }
    }
    return !twins_.empty();
  }

 private:
  // The float32 value that stands for a 16-bit one.
  struct Twin {
    ValueId id;
    bool is_source;  // The 16-bit one is cast from it, and not the other way round.
  };

  bool HoldsHalves(ValueId id) const { return id != kNoValue && IsHalf(graph_.values[id].type); }

  bool Claims(const Node& node, const gs_node* bound) const {
    try {
      if (NeedsKernel(node, target_.registry().OperatorFor(node)))
        target_.RequireClaim(node, bound);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  bool WantsFloat32(const Node& node) const {
    const auto is_half = [&](ValueId id) { return HoldsHalves(id); };
    const auto is_computed = [&](ValueId id) {
      return graph_.values[id].type != 0 && !graph_.values[id].constant;
    };
    // CastLike and BitCast mean something else with another type.
    if (std::ranges::none_of(node.inputs, is_half) || !node.bodies.empty() || node.Is("CastLike") ||
        node.Is("BitCast") || !std::ranges::all_of(Present(node.outputs), is_computed)) {
      return false;
    }
    auto operands = node.inputs |
                    std::views::filter([&](ValueId id) { return is_half(id) && is_computed(id); });
    const auto is_wide_already = [&](ValueId id) {
      return twins_.contains(id) && twins_.at(id).is_source;
    };
    return (!operands.empty() && std::ranges::all_of(operands, is_wide_already)) ||
           !Claims(node, LoadTimeNode(graph_, node).get());
  }

  // Empty unless a kernel takes the node in float32, and only 16-bit outputs change their type.
  std::optional<std::vector<gs_type>> WideOutputTypes(const Node& node) const {
    LoadTimeNode bound(graph_, node);
    const gs_operator& op = target_.registry().OperatorFor(node);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (HoldsHalves(node.inputs[i])) {
        bound.input(i).type = GS_FLOAT32;
      } else if (node.inputs[i] != kNoValue && IsValueInput(op, i)) {
        if (const ConstantPtr& known = graph_.values[node.inputs[i]].constant)
          bound.Supply(i, known);
      }
    }
    try {
      ShapeFunction(op, bound.get()).Infer(bound.get());
    } catch (const Error&) {
      return std::nullopt;
    }
    std::vector<gs_type> types(node.outputs.size());
    for (size_t i = 0; i < types.size(); ++i) {
      if (node.outputs[i] == kNoValue) continue;
      types[i] = bound.output(i).type;
      const bool is_widened = HoldsHalves(node.outputs[i]) && types[i] == GS_FLOAT32;
      if (!is_widened && types[i] != graph_.values[node.outputs[i]].type) return std::nullopt;
    }
    return Claims(node, bound.get()) ? std::optional(types) : std::nullopt;
  }

  void Widen(Node node, const std::vector<gs_type>& types) {
    for (ValueId& id : node.inputs) {
      if (!HoldsHalves(id)) continue;
      if (!twins_.contains(id)) graph_.nodes.push_back(CastFor(node, id, AddTwin(id, false)));
      id = twins_.at(id).id;
    }
    std::vector<Node> casts;  // Those that nothing reads will be dropped.
    for (size_t i = 0; i < types.size(); ++i) {
      if (types[i] != GS_FLOAT32 || !HoldsHalves(node.outputs[i])) continue;
      const ValueId half = std::exchange(node.outputs[i], AddTwin(node.outputs[i], true));
      casts.push_back(CastFor(node, node.outputs[i], half));
    }
    graph_.nodes.push_back(std::move(node));
    std::ranges::move(casts, std::back_inserter(graph_.nodes));
  }

  ValueId AddTwin(ValueId half, bool is_source) {
    const Value& value = graph_.values[half];
    const ValueId id = graph_.Add({value.name + "/float32", GS_FLOAT32, value.shape});
    twins_[half] = {id, is_source};
    return id;
  }

  Node CastFor(const Node& node, ValueId from, ValueId to) const {
    constexpr int64_t kOpsetWithBFloat16 = 13;
    Node cast{.name = StrCat(node.name, "/Cast#", to),
              .op = "Cast",
              .opset = kOpsetWithBFloat16,
              .inputs = {from},
              .outputs = {to},
              .index = node.index};
    cast.attributes.SetInt("to", graph_.values[to].type);
    return cast;
  }

  Graph& graph_;
  const Target& target_;
  std::unordered_map<ValueId, Twin> twins_;
};

}  // namespace

bool WidenHalves(Graph& graph, const Target& target) { return HalfWidener(graph, target).Run(); }

}  // namespace gs::lowering
