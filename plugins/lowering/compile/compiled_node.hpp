// All that is decided about one node before any run.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "compile/host_resource_center.hpp"
#include "schedule/signal.hpp"
#include "target/target.hpp"

namespace gs::lowering {

// The launches of one node, in order. A view has none.
class NodeCompileResult {
 public:
  explicit NodeCompileResult(std::vector<TaskDef> tasks) : tasks_(std::move(tasks)) {}
  std::span<const TaskDef> GetTaskDefs() const { return tasks_; }

 private:
  std::vector<TaskDef> tasks_;
};

class CompiledGraph;

inline Placement PlacementOf(const Value& value) {
  return value.on_accelerator ? Placement::kAccelerator : Placement::kCpu;
}

struct CompiledNode {
  const Graph* graph;
  const Node* node;
  const gs_operator* op;
  NodeCompileResult result;
  std::vector<std::shared_ptr<const Weight>> weights;  // By input; null if it is not constant.
  bool is_static = false;  // Its shapes and launch plans are the same in every run.
  std::vector<std::shared_ptr<CompiledGraph>> bodies;

  // From the stream plan: the signals around its launches, and the values whose memory can be
  // reused once it has been dispatched.
  std::vector<Signal> before;
  std::vector<Signal> after;
  std::vector<ValueId> keeps_alive;

  bool JoinsStaticModel() const { return is_static && !node->on_host; }
  bool Has(uint64_t operator_flag) const { return HasFlag(*op, operator_flag); }
  bool IsValueInput(size_t i) const { return lowering::IsValueInput(*op, i); }
  const Value& input(size_t i) const { return graph->values[node->inputs[i]]; }
  const Value& output(size_t i) const { return graph->values[node->outputs[i]]; }

  // True if the shapes depend on this input, and only a run can tell its elements.
  bool NeedsRunTimeValue(size_t i) const {
    return IsValueInput(i) && node->inputs[i] != kNoValue && !input(i).constant;
  }
};

}  // namespace gs::lowering
