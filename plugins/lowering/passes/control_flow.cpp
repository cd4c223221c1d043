#include "passes/control_flow.hpp"

#include <algorithm>

#include "gearshift/ops/movement/generators.hpp"
#include "graph/control_layout.hpp"
#include "passes/optimize.hpp"
#include "passes/rewriter.hpp"

namespace gs::lowering {
namespace {

void RequireOne(const Value& value, gs_type type, const char* role) {
  const bool may_be_one = std::all_of(begin(value.shape), end(value.shape),
                                      [](int64_t size) { return size == 1 || size < 0; });
  Require(value.type == type && may_be_one, role, " is ", TypeName(value.type), value.shape,
          ", but must be one ", TypeName(type));
}

const Value& ResultOf(const Graph& body, size_t i) { return body.values[body.outputs[i]]; }

// The symbols of one graph mean nothing in another.
gs_tensor WithoutSymbols(const Value& value) {
  gs_tensor tensor{.type = value.type, .shape = value.shape};
  for (int64_t& size : std::span(tensor.shape.sizes, tensor.shape.rank)) {
    size = std::max<int64_t>(size, GS_UNKNOWN_SIZE);
  }
  return tensor;
}

// Opens the sizes in which the two differ. False if there were none.
bool Loosen(gs_tensor& tensor, const Value& other, const char* both) {
  Require(tensor.type == other.type, both, " differ in type: ", TypeName(tensor.type), " and ",
          TypeName(other.type));
  RequireSupport(tensor.shape.rank == other.shape.rank, both, " differ in rank");
  bool loosened = false;
  for (size_t axis = 0; axis < tensor.shape.rank; ++axis) {
    int64_t& size = tensor.shape.sizes[axis];
    if (size < 0 || size == other.shape.sizes[axis]) continue;
    size = GS_UNKNOWN_SIZE;
    loosened = true;
  }
  return loosened;
}

// A body that fails when it runs, and not before. Its outputs fit nothing, and are never read.
Graph FailingBody(const Node& node, const Body& body, std::span<const gs_tensor> declared,
                  const std::string& message) {
  Graph graph;
  for (const gs_tensor& input : declared) {
    graph.inputs.push_back(graph.Add({body.name, input.type, input.shape}));
  }
  Node& failure = graph.nodes.emplace_back(FusedNode("Fail", {}));
  failure.name = StrCat(node.name, '/', body.name);
  failure.index = node.index;
  failure.attributes.SetString("message", message);
  failure.outputs = {graph.Add({failure.name, GS_BOOL})};
  graph.outputs.assign(body.graph.outputs.size(), failure.outputs[0]);
  return graph;
}

void ThrowIfFailing(const Graph& body) {
  if (body.nodes.size() != 1 || body.nodes[0].QualifiedOp() != "gearshift.Fail") return;
  Fail(GS_INVALID_ARGUMENT, ops::Failure::Message(AttributeReader(body.nodes[0])));
}

// True on a gear, whose graph has been through the passes once with open sizes.
bool WasInferred(const Graph& graph, const Node& node) {
  return std::ranges::all_of(
      node.outputs, [&](ValueId id) { return id != kNoValue && graph.values[id].type != 0; });
}

// Shapes or constants that do not fit a body are the fault of a run that enters it. What no run
// could do here is refused with the model.
bool CanWaitForRun(const Error& error, const Graph& graph, const Node& node) {
  return error.code() == GS_INVALID_ARGUMENT || error.code() == GS_OUT_OF_RANGE ||
         (error.code() == GS_UNSUPPORTED && WasInferred(graph, node));
}

// `declared` gives the inputs that come before the captured ones.
Graph OptimizedBody(const Graph& outer, const Node& node, const Body& body,
                    std::span<const gs_tensor> declared, const Target& target) {
  ThrowIfFailing(body.graph);
  Graph graph = body.graph;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    Value& input = graph.values[graph.inputs[i]];
    if (i < declared.size()) {
      input = {input.name, declared[i].type, declared[i].shape};
    } else {
      const Value& captured = outer.values[node.inputs[body.first_capture + i - declared.size()]];
      input = {input.name, captured.type, captured.shape, captured.constant};
    }
  }
  WithContext([&] { OptimizeBody(graph, target); }, body.name);
  return graph;
}

std::vector<gs_tensor> InferIf(const Graph& graph, Node& node, const Target& target) {
  std::vector<const Graph*> runnable;
  for (Body& body : node.bodies) {
    try {
      body.graph = OptimizedBody(graph, node, body, {}, target);
      runnable.push_back(&body.graph);
    } catch (const Error& error) {
      const bool is_last_hope = runnable.empty() && &body == &node.bodies.back();
      if (is_last_hope || !CanWaitForRun(error, graph, node)) throw;
      body.graph = FailingBody(node, body, {}, error.what());
    }
  }
  std::vector<gs_tensor> results;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    results.push_back(WithoutSymbols(ResultOf(*runnable.front(), i)));
    Loosen(results[i], ResultOf(*runnable.back(), i), "the results of its branches");
  }
  return results;
}

// The body's inputs in the first iteration.
std::vector<gs_tensor> FirstIteration(const Graph& graph, const Node& node) {
  const Body& body = node.bodies[0];
  std::vector<gs_tensor> inputs;
  for (const size_t i : {kLoopCount, kLoopCondition}) {
    const gs_type type = i == kLoopCount ? GS_INT64 : GS_BOOL;
    if (node.inputs[i] != kNoValue) {
      RequireOne(graph.values[node.inputs[i]], type,
                 i == kLoopCount ? "the count" : "the condition");
    }
    const bool is_scalar = body.graph.values[body.graph.inputs[i]].shape.rank == 0;
    inputs.push_back({.type = type, .shape = is_scalar ? gs_shape{} : MakeShape({1})});
  }
  for (size_t i = kFirstCarried; i < body.first_capture; ++i) {
    inputs.push_back(WithoutSymbols(graph.values[node.inputs[i]]));
  }
  return inputs;
}

std::vector<gs_tensor> InferIterations(const Graph& graph, Node& node,
                                       std::vector<gs_tensor> inputs, const Target& target) {
  Body& body = node.bodies[0];
  const std::span carried = std::span(inputs).subspan(kFirstCarried);
  // Sizes are kept as long as they prove stable. The last try opens all, which bounds the work.
  for (int attempt = 0;; ++attempt) {
    Graph optimized = OptimizedBody(graph, node, body, inputs, target);
    bool loosened = false;
    for (size_t i = 0; i < carried.size(); ++i) {
      loosened |= Loosen(carried[i], ResultOf(optimized, kFirstLoopResult + i),
                         "a carried value and its next");
    }
    if (!loosened) {
      body.graph = std::move(optimized);
      break;
    }
    if (attempt == 0) continue;
    for (gs_tensor& each : carried) std::ranges::fill(each.shape.sizes, GS_UNKNOWN_SIZE);
  }
  RequireOne(ResultOf(body.graph, 0), GS_BOOL, "the body's condition");

  std::vector<gs_tensor> results(carried.begin(), carried.end());
  while (results.size() < node.outputs.size()) {
    const gs_tensor step = WithoutSymbols(ResultOf(body.graph, kFirstLoopResult + results.size()));
    results.push_back({.type = step.type, .shape = MakeShape({GS_UNKNOWN_SIZE})});
    for (const int64_t size : step.shape) Append(results.back().shape, size);
  }
  return results;
}

// A Loop may have no iteration. What it would then stack is known only from an earlier pass.
std::vector<gs_tensor> InferLoop(const Graph& graph, Node& node, const Target& target) {
  const std::vector<gs_tensor> inputs = FirstIteration(graph, node);
  try {
    return InferIterations(graph, node, inputs, target);
  } catch (const Error& error) {
    if (!WasInferred(graph, node) || !CanWaitForRun(error, graph, node)) throw;
    node.bodies[0].graph = FailingBody(node, node.bodies[0], inputs, error.what());
  }
  std::vector<gs_tensor> results(inputs.begin() + kFirstCarried, inputs.end());
  while (results.size() < node.outputs.size()) {
    results.push_back(WithoutSymbols(graph.values[node.outputs[results.size()]]));
  }
  return results;
}

}  // namespace

std::optional<std::vector<Node>> InlineBranch(Graph& graph, const Node& node) {
  if (!node.Is("If")) return std::nullopt;
  const Value condition = graph.values[node.inputs[0]];
  RequireOne(condition, GS_BOOL, "the condition");
  if (!condition.constant) return std::nullopt;

  const Body& body = node.bodies[condition.constant->bytes()[0] != std::byte{0} ? kThen : kElse];
  ThrowIfFailing(body.graph);
  std::vector<ValueId> outer_ids(body.graph.values.size(), kNoValue);
  for (size_t i = 0; i < body.graph.inputs.size(); ++i) {
    outer_ids[body.graph.inputs[i]] = node.inputs[body.first_capture + i];
  }
  for (ValueId id = 0; id < outer_ids.size(); ++id) {
    if (outer_ids[id] == kNoValue) outer_ids[id] = graph.Add(body.graph.values[id]);
  }
  std::vector<Node> nodes = body.graph.nodes;
  for (Node& inner : nodes) {
    for (auto* ids : {&inner.inputs, &inner.outputs}) {
      for (ValueId& id : *ids) id = id == kNoValue ? id : outer_ids[id];
    }
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    nodes.push_back({.name = node.name,
                     .op = "Identity",
                     .opset = node.opset,
                     .inputs = {outer_ids[body.graph.outputs[i]]},
                     .outputs = {node.outputs[i]}});
  }
  return nodes;
}

std::vector<gs_tensor> InferControlFlow(const Graph& graph, Node& node, const Target& target) {
  return node.Is("If") ? InferIf(graph, node, target) : InferLoop(graph, node, target);
}

}  // namespace gs::lowering
