// Runs nodes of float16 and bfloat16 in float32, so that no kernel needs a 16-bit build.
#include <unordered_map>
#include <utility>

#include "gearshift/ops/types.hpp"
#include "passes/precision.hpp"
#include "passes/rewriter.hpp"

namespace gs::lowering {
namespace {

class HalfWidener {
 public:
  HalfWidener(Graph& graph, const Placer& placer) : graph_(graph), placer_(placer) {}

  bool Run() {
    for (Node& node : std::exchange(graph_.nodes, {})) {
      if (const std::optional<Place> place = PlaceOf(node);
          place && !place->widened_inputs.empty()) {
        Widen(std::move(node), *place);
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

  std::optional<Place> PlaceOf(const Node& node) const {
    const auto is_half = [&](ValueId id) { return HoldsHalves(id); };
    const auto is_computed = [&](ValueId id) {
      return graph_.values[id].type != 0 && !graph_.values[id].constant;
    };
    if (std::ranges::none_of(node.inputs, is_half) ||
        !std::ranges::all_of(Present(node.outputs), is_computed)) {
      return std::nullopt;
    }
    const auto is_wide = [&](ValueId id) { return twins_.contains(id) && twins_.at(id).is_source; };
    return placer_.Find(graph_, node, LoadTimeNode(graph_, node).get(), is_wide);
  }

  void Widen(Node node, const Place& place) {
    for (const size_t i : place.widened_inputs) {
      const ValueId id = node.inputs[i];
      if (!twins_.contains(id)) graph_.nodes.push_back(CastFor(node, id, AddTwin(id, false)));
      node.inputs[i] = twins_.at(id).id;
    }
    std::vector<Node> casts;  // Those that nothing reads will be dropped.
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (place.output_types[i] != GS_FLOAT32 || !HoldsHalves(node.outputs[i])) continue;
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
    Node cast = CastNode(from, graph_.values[to].type);
    cast.name = StrCat(node.name, "/Cast#", to);
    cast.outputs = {to};
    cast.index = node.index;
    return cast;
  }

  Graph& graph_;
  const Placer& placer_;
  std::unordered_map<ValueId, Twin> twins_;
};

}  // namespace

bool WidenHalves(Graph& graph, const Placer& placer) { return HalfWidener(graph, placer).Run(); }

}  // namespace gs::lowering
