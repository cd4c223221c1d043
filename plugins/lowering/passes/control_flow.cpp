#include "passes/control_flow.hpp"

#include <algorithm>

#include "gearshift/ops/movement/generators.hpp"
#include "graph/control_layout.hpp"
#include "graph/forms.hpp"
#include "passes/optimize.hpp"
#include "passes/rewriter.hpp"

namespace gs::lowering {
namespace {

// A Loop's body may be optimised more than once, which multiplies with the Loops within it.
constexpr size_t kMaxRetriedLoopDepth = 2;

void RequireOne(const Value& value, gs_type type, const char* role) {
  const bool may_be_one = std::all_of(begin(value.shape), end(value.shape),
                                      [](int64_t size) { return size == 1 || size < 0; });
  Require(value.type == type && may_be_one, role, " is ", TypeName(value.type), value.shape,
          ", but must be one ", TypeName(type));
}

const Value& ResultOf(const Graph& body, size_t i) { return body.values[body.outputs[i]]; }

// A body that fails when it runs, and not before. Its outputs fit nothing, and are never read.
Graph FailingBody(const Node& node, const Body& body, std::span<const Value> declared,
                  size_t outputs, const std::string& message) {
  Graph graph;
  for (const Value& input : declared) graph.inputs.push_back(graph.Add(input));
  Node& failure = graph.nodes.emplace_back(FusedNode("Fail", {}));
  failure.name = StrCat(node.name, '/', body.name);
  failure.index = node.index;
  failure.attributes.SetString("message", message);
  failure.outputs = {graph.Add({failure.name, GS_BOOL})};
  graph.outputs.assign(outputs, failure.outputs[0]);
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

// `declared` gives the inputs that come before the captured ones. Without the shortcut, each pass
// over a graph would bring a pass over its bodies, and their number would grow with each level.
void OptimizeFor(const Graph& outer, const Node& node, Body& body, std::span<const Value> declared,
                 const Target& target) {
  ThrowIfFailing(body.graph);
  Graph& graph = body.graph;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const Value& given = i < declared.size()
                             ? declared[i]
                             : outer.values[node.inputs[body.first_capture + i - declared.size()]];
    Value& input = graph.values[graph.inputs[i]];
    if (body.is_optimized && !given.constant && IsSameForm(input, given)) continue;
    body.is_optimized = false;
    Value form = FormOf(given);
    form.name = std::move(input.name);
    form.constant = given.constant;
    input = std::move(form);
  }
  if (!body.is_optimized) WithContext([&] { OptimizeBody(graph, target); }, body.name);
  body.is_optimized = true;
}

// A body keeps its constants itself, so a weight is not also held as the node's input.
void DropIdleCaptures(Node& node) {
  const std::vector<ValueId> inputs = node.inputs;
  node.inputs.resize(node.bodies[0].first_capture);
  const size_t declared = node.Is("If") ? 0 : node.inputs.size();
  for (Body& body : node.bodies) {
    Graph& graph = body.graph;
    const std::vector<size_t> readers = graph.CountReaders();
    const std::vector<ValueId> taken = graph.inputs;
    graph.inputs.resize(declared);
    const size_t first_capture = std::exchange(body.first_capture, node.inputs.size());
    for (size_t i = declared; i < taken.size(); ++i) {
      if (readers[taken[i]] == 0 || graph.values[taken[i]].constant) continue;
      graph.inputs.push_back(taken[i]);
      node.inputs.push_back(inputs[first_capture + i - declared]);
    }
  }
}

std::vector<Value> InferIf(const Graph& graph, Node& node, const Target& target) {
  std::vector<const Graph*> runnable;
  for (Body& body : node.bodies) {
    try {
      OptimizeFor(graph, node, body, {}, target);
      runnable.push_back(&body.graph);
    } catch (const Error& error) {
      const bool is_last_hope = runnable.empty() && &body == &node.bodies.back();
      if (is_last_hope || !CanWaitForRun(error, graph, node)) throw;
      body.graph = FailingBody(node, body, {}, node.outputs.size(), error.what());
    }
  }
  std::vector<Value> results;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    results.push_back(FormOf(ResultOf(*runnable.front(), i)));
    Loosen(results[i], ResultOf(*runnable.back(), i), "the results of its branches");
  }
  return results;
}

// The body's inputs in the first iteration.
std::vector<Value> FirstIteration(const Graph& graph, const Node& node) {
  const Body& body = node.bodies[0];
  std::vector<Value> inputs;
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
    inputs.push_back(FormOf(graph.values[node.inputs[i]]));
  }
  return inputs;
}

size_t LoopDepthWithin(const Graph& graph) {
  size_t depth = 0;
  for (const Node& node : graph.nodes) {
    for (const Body& body : node.bodies) {
      const bool repeats = !node.Is("If") && !node.IsByRank();
      depth = std::max(depth, LoopDepthWithin(body.graph) + (repeats ? 1 : 0));
    }
  }
  return depth;
}

void OpenSizes(std::span<Value> forms) {
  for (Value& form : forms) {
    form.shape = ops::UnknownShape(form.shape.rank);
    if (form.contents && form.contents->shape) {
      form.contents->shape = ops::UnknownShape(form.contents->shape->rank);
    }
  }
}

// A sequence that the body only adds to then grows in place, and is not copied in each iteration.
void ExtendInPlace(Node& loop) {
  Graph& body = loop.bodies[0].graph;
  const AttributeReader reader(loop);
  std::vector<int64_t> extended(reader.Ints(kExtended).begin(), reader.Ints(kExtended).end());
  const std::vector<size_t> producers = body.Producers();
  const std::vector<size_t> readers = body.CountReaders();
  for (size_t i = 0; kFirstCarried + i < loop.bodies[0].first_capture; ++i) {
    const ValueId before = body.inputs[kFirstCarried + i];
    const ValueId after = body.outputs[kFirstLoopResult + i];
    if (producers[after] == kNoNode || readers[before] != 1 || readers[after] != 1) continue;
    Node& insert = body.nodes[producers[after]];
    if (!insert.Is("SequenceInsert") || insert.inputs[0] != before || insert.input(2) != kNoValue ||
        body.values[before].contents.value_or(Contents()).is_optional) {
      continue;
    }
    insert.op = "SequenceConstruct";
    insert.inputs = {insert.inputs[1]};
    insert.attributes = {};
    extended.push_back(static_cast<int64_t>(i));
  }
  if (!extended.empty()) loop.attributes.SetInts(kExtended, std::move(extended));
}

std::vector<Value> InferIterations(const Graph& graph, Node& node, std::vector<Value> inputs,
                                   const Target& target) {
  Body& body = node.bodies[0];
  const std::span carried = std::span(inputs).subspan(kFirstCarried);
  if (LoopDepthWithin(body.graph) > kMaxRetriedLoopDepth) OpenSizes(carried);
  // Sizes are kept as long as they prove stable. The third try opens all, which bounds the work.
  for (int attempt = 0;; ++attempt) {
    Body tried = body;
    OptimizeFor(graph, node, tried, inputs, target);
    bool loosened = false;
    for (size_t i = 0; i < carried.size(); ++i) {
      loosened |= Loosen(carried[i], ResultOf(tried.graph, kFirstLoopResult + i),
                         "a carried value and its next");
    }
    if (!loosened) {
      body = std::move(tried);
      break;
    }
    if (attempt > 0) OpenSizes(carried);
  }
  RequireOne(ResultOf(body.graph, 0), GS_BOOL, "the body's condition");
  ExtendInPlace(node);

  std::vector<Value> results(carried.begin(), carried.end());
  while (results.size() < node.outputs.size()) {
    Value stack = FormOf(ResultOf(body.graph, kFirstLoopResult + results.size()));
    Require(!stack.contents, "only tensors can be stacked, not ", KindText(stack));
    if (!stack.any_rank) {
      const gs_shape step = std::exchange(stack.shape, MakeShape({GS_UNKNOWN_SIZE}));
      for (const int64_t size : step) Append(stack.shape, size);
    }
    results.push_back(std::move(stack));
  }
  return results;
}

// A Loop may have no iteration. What it would then stack is known only from an earlier pass.
std::vector<Value> InferLoop(const Graph& graph, Node& node, const Target& target) {
  const std::vector<Value> inputs = FirstIteration(graph, node);
  try {
    return InferIterations(graph, node, inputs, target);
  } catch (const Error& error) {
    if (!WasInferred(graph, node) || !CanWaitForRun(error, graph, node)) throw;
    node.bodies[0].graph = FailingBody(node, node.bodies[0], inputs,
                                       kFirstLoopResult + node.outputs.size(), error.what());
  }
  std::vector<Value> results(inputs.begin() + kFirstCarried, inputs.end());
  while (results.size() < node.outputs.size()) {
    results.push_back(FormOf(graph.values[node.outputs[results.size()]]));
  }
  return results;
}

Body* DecidedBody(const Graph& graph, Node& node) {
  if (node.IsByRank()) return node.bodies.data();
  if (!node.Is("If")) return nullptr;
  const Value& condition = graph.values[node.inputs[0]];
  RequireOne(condition, GS_BOOL, "the condition");
  if (!condition.constant) return nullptr;
  return &node.bodies[condition.constant->bytes()[0] != std::byte{0} ? kThen : kElse];
}

}  // namespace

bool InlineDecidedBody(const Expansion& expansion, Node& node) {
  Body* body = DecidedBody(expansion.graph(), node);
  if (body == nullptr) return false;
  ThrowIfFailing(body->graph);
  const std::vector<ValueId> results = expansion.Inline(std::move(*body));
  for (size_t i = 0; i < results.size(); ++i) {
    expansion.Give(node.outputs[i], "Identity", {results[i]});
  }
  return true;
}

std::vector<Value> InferControlFlow(const Graph& graph, Node& node, const Target& target) {
  std::vector<Value> results =
      node.Is("If") ? InferIf(graph, node, target) : InferLoop(graph, node, target);
  DropIdleCaptures(node);
  return results;
}

}  // namespace gs::lowering
