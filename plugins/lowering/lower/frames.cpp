#include "lower/frames.hpp"

#include "runtime/feeds.hpp"

namespace gs::lowering {

Frames::Frames(LoweredProgram& program) : program_(program), stack_{{&program.init}} {}

void Frames::BeginMain() {
  stack_ = {{program_.mains.emplace_back(std::make_unique<ExecGraph>()).get()}};
}

Holder<Feeds> Frames::feeds() { return Holder<Feeds>(ValueHolder{.type = &typeid(Feeds)}); }

void Frames::AddEdge(const ValueHolder& before, const ValueHolder& after) {
  ExecGraph& graph = *stack_.back().graph;
  if (after.graph != &graph) Fail(GS_INTERNAL, "an edge must end in the current graph");
  if (before.graph == &graph && before.kernel == after.kernel) return;
  AddInput(graph.kernels[after.kernel], before);
}

BodyGraph Frames::InBody(const std::function<void()>& builder) {
  ExecGraph& body = *program_.bodies.emplace_back(std::make_unique<ExecGraph>());
  body.outer = stack_.back().graph;
  In({&body}, builder);
  body.Schedule();
  return {&body};
}

void Frames::AddInput(KernelDef& kernel, const ValueHolder& holder) const {
  if (holder.graph == nullptr) return;
  ExecGraph& graph = *stack_.back().graph;
  if (holder.graph == &graph) {
    kernel.after.push_back(holder.kernel);
    return;
  }
  const KernelDef& source = holder.graph->kernels[holder.kernel];
  if (source.exported) return;
  const ExecGraph* outer = graph.outer;
  while (outer != nullptr && outer != holder.graph) outer = outer->outer;
  if (outer == nullptr) {
    Fail(GS_INTERNAL, "kernel ", kernel.name, " reads ", source.name,
         ", which is neither in its graph or one around it, nor exported by Init");
  }
  // The kernel that runs this body takes it as an input in turn, which carries it up a level.
  if (std::ranges::count(graph.captures, holder) == 0) graph.captures.push_back(holder);
}

ValueHolder Frames::Append(KernelDef kernel, const std::type_info& type) {
  const Frame& frame = stack_.back();
  kernel.node = frame.node;
  kernel.last_stage = frame.last_stage;
  frame.graph->kernels.push_back(std::move(kernel));
  return {.type = &type, .graph = frame.graph, .kernel = frame.graph->kernels.size() - 1};
}

void Frames::Export(const ValueHolder& holder) {
  if (holder.graph != &program_.init) Fail(GS_INTERNAL, "only a value of Init can be exported");
  program_.init.kernels[holder.kernel].exported = true;
}

ExecGraph* Frames::CurrentMain() const {
  if (program_.mains.empty()) Fail(GS_INTERNAL, "no Main has been begun");
  return program_.mains.back().get();
}

}  // namespace gs::lowering
