#include "passes/expand_scan.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "gearshift/cpp/broadcast.hpp"
#include "gearshift/cpp/node.hpp"
#include "graph/control_layout.hpp"
#include "graph/node_binding.hpp"

namespace gs::lowering {
namespace {

// An entry for each of `count` tensors, or none, which stands for zeros.
std::vector<int64_t> ScanList(const Node& scan, const char* name, size_t count) {
  const gs_node described = DescribeNode(scan);
  const std::span<const int64_t> list = gs::Node(&described).Ints(name);
  if (list.empty()) return std::vector<int64_t>(count);
  Require(list.size() == count, name, " has ", list.size(), " entries for ", count, " tensors");
  return {list.begin(), list.end()};
}

std::vector<int64_t> ScanDirections(const Node& scan, const char* name, size_t count) {
  std::vector<int64_t> list = ScanList(scan, name, count);
  Require(std::ranges::all_of(list, [](int64_t each) { return each == 0 || each == 1; }), name,
          " may hold only 0 and 1");
  return list;
}

// A Scan of opset 8 is a scan along the batch of all its inputs, whose body is the scan proper.
Node OverBatch(const Node& scan, size_t scanned) {
  Node inner = scan;
  inner.name += "/item";
  inner.opset = Expansion::kOpset;
  inner.attributes.SetInts("scan_input_directions", ScanDirections(scan, "directions", scanned));
  Graph item;
  for (ValueId& id : inner.inputs) id = item.inputs.emplace_back(item.Add({}));
  for (ValueId& id : inner.outputs) id = item.outputs.emplace_back(item.Add({}));
  item.nodes.push_back(std::move(inner));

  Node outer = scan;
  outer.opset = Expansion::kOpset;
  outer.attributes = {};
  outer.attributes.SetInt("num_scan_inputs", static_cast<int64_t>(scan.bodies[0].first_capture));
  outer.bodies[0].graph = std::move(item);
  return outer;
}

class ScanExpansion : Expansion {
 public:
  ScanExpansion(const Expansion& expansion, const Node& scan, size_t scanned)
      : Expansion(expansion),
        scan_(scan),
        states_(scan.bodies[0].first_capture - scanned),
        input_axes_(ScanList(scan, "scan_input_axes", scanned)) {
    Require(states_ <= scan.outputs.size(), "each state needs an output");
  }

  void Run() {
    Node loop = Make(graph(), "Loop", {StepCount(), kNoValue});
    loop.name = scan_.name;
    loop.inputs.insert(loop.inputs.end(), scan_.inputs.begin(), scan_.inputs.end());
    loop.outputs = scan_.outputs;
    for (ValueId& id : std::span(loop.outputs).subspan(states_)) id = graph().Add({scan_.name});
    loop.bodies.push_back({scan_.bodies[0].name, LoopBody(), kFirstCarried + states_});
    const std::vector<ValueId> results = loop.outputs;
    Visit(std::move(loop));

    const size_t stacked = results.size() - states_;
    const std::vector<int64_t> axes = ScanList(scan_, "scan_output_axes", stacked);
    const std::vector<int64_t> backward = ScanDirections(scan_, "scan_output_directions", stacked);
    for (size_t i = 0; i < stacked; ++i) {
      if (graph().values[results[states_ + i]].type == 0) return;  // The Loop was refused.
      Arrange(results[states_ + i], scan_.outputs[states_ + i], axes[i], backward[i] != 0);
    }
  }

 private:
  // That of the longest, so that a shorter input is an error and none is cut short.
  ValueId StepCount() {
    std::vector<ValueId> lengths(input_axes_.size());
    for (size_t i = 0; i < lengths.size(); ++i) {
      const ValueId input = scan_.inputs[states_ + i];
      const Value& scanned = graph().values[input];
      if (!scanned.any_rank) ResolveAxis(input_axes_[i], scanned.shape.rank);
      lengths[i] = Emit("Gather", {Emit("Shape", {input}), Scalar(graph(), input_axes_[i])});
    }
    return Emit("Max", lengths);
  }

  // The scanned inputs become captures, of which each iteration takes a slice.
  Graph LoopBody() const {
    Graph body = scan_.bodies[0].graph;
    const ValueId iteration = body.Add({"iteration"});
    const ValueId condition = body.Add({"condition"});
    std::vector<Node> slicing{Make(body, "Sub", {Scalar(body, int64_t{-1}), iteration})};
    const ValueId from_end = slicing[0].outputs[0];
    const std::vector<int64_t> backward =
        ScanDirections(scan_, "scan_input_directions", input_axes_.size());
    for (size_t i = 0; i < input_axes_.size(); ++i) {
      ValueId& input = body.inputs[states_ + i];
      const ValueId whole = body.Add({body.values[input].name});
      Node& gather = slicing.emplace_back(
          Make(body, "Gather", {whole, backward[i] != 0 ? from_end : iteration}));
      gather.attributes.SetInt("axis", input_axes_[i]);
      gather.outputs[0] = std::exchange(input, whole);
    }
    body.nodes.insert(body.nodes.begin(), slicing.begin(), slicing.end());
    body.inputs.insert(body.inputs.begin(), {iteration, condition});
    body.outputs.insert(body.outputs.begin(), condition);
    return body;
  }

  // A Loop stacks forwards, along axis 0.
  void Arrange(ValueId stack, ValueId output, int64_t axis, bool backward) {
    RequireSupport(axis == 0 || !graph().values[stack].any_rank,
                   "an output whose rank only a run can tell must be stacked along axis 0");
    std::vector<int64_t> order(graph().values[stack].shape.rank);
    std::iota(order.begin(), order.end(), 0);
    const auto place = static_cast<ptrdiff_t>(ResolveAxis(axis, order.size()));
    std::rotate(order.begin(), order.begin() + 1, order.begin() + place + 1);
    if (backward) {
      stack = Emit("Slice", {stack, List(graph(), {-1}), List(graph(), {INT64_MIN}),
                             List(graph(), {0}), List(graph(), {-1})});
    }
    Node last = Make(graph(), place == 0 ? "Identity" : "Transpose", {stack});
    if (place != 0) last.attributes.SetInts("perm", std::move(order));
    last.outputs[0] = output;
    Visit(std::move(last));
  }

  const Node& scan_;
  size_t states_;
  std::vector<int64_t> input_axes_;
};

}  // namespace

void ExpandScan(const Expansion& expansion, const Node& scan) {
  const gs_node described = DescribeNode(scan);
  const int64_t scanned = gs::Node(&described).Int("num_scan_inputs");
  const size_t inputs = scan.bodies[0].first_capture;
  Require(scanned > 0 && static_cast<size_t>(scanned) <= inputs, "num_scan_inputs is ", scanned,
          ", and it has ", inputs, " inputs");
  if (scan.opset == kBatchedScanOpset) {
    expansion.Visit(OverBatch(scan, static_cast<size_t>(scanned)));
  } else {
    ScanExpansion(expansion, scan, static_cast<size_t>(scanned)).Run();
  }
}

}  // namespace gs::lowering
