#include "compile/static_model.hpp"

#include <unordered_map>

#include "support/free_list.hpp"

namespace gs::lowering {
namespace {

using Place = StaticModel::Place;

class StaticCompiler {
 public:
  StaticCompiler(std::span<const CompiledNode> nodes, const std::vector<bool>& escapes,
                 const Device& device)
      : nodes_(nodes), escapes_(escapes), device_(device) {}

  StaticModel Compile(std::string name) && {
    model_.name = std::move(name);
    FindLastUses();
    for (size_t step = 0; step < nodes_.size(); ++step) {
      WithContext([&] { Add(nodes_[step]); }, *nodes_[step].node);
      for (const ValueId id : dying_[step]) {
        const StaticModel::Slot& slot = model_.slots[slots_.at(id)];
        Return(slot.where, ByteSize(slot.tensor));
      }
    }
    return std::move(model_);
  }

 private:
  // A tensor lives until the last use of it, or of a view of it.
  void FindLastUses() {
    std::unordered_map<ValueId, size_t> last_uses;
    dying_.resize(nodes_.size());
    for (size_t step = nodes_.size(); step-- > 0;) {
      const Node& node = *nodes_[step].node;
      for (const ValueId id : Present(node.inputs)) last_uses.emplace(id, step);
      for (const ValueId id : Present(node.outputs)) {
        const size_t last_use = last_uses.emplace(id, step).first->second;
        if (nodes_[step].Has(GS_OPERATOR_VIEW)) {
          size_t& source = last_uses.at(node.inputs[0]);
          source = std::max(source, last_use);
        } else if (!escapes_[id]) {
          dying_[last_use].push_back(id);
        }
      }
    }
  }

  void Add(const CompiledNode& compiled) {
    const Node& node = *compiled.node;
    if (compiled.Has(GS_OPERATOR_VIEW)) {
      const StaticModel::Slot source = model_.slots[InputSlot(compiled, 0)];
      slots_[node.outputs[0]] = AddSlot(compiled.output(0), source.place, source.where);
      return;
    }
    std::vector<size_t> inputs(node.inputs.size());
    std::vector<size_t> outputs(node.outputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = InputSlot(compiled, i);
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = OutputSlot(compiled, i);

    LoadTimeNode bound(*compiled.graph, node);
    if (bound.binding().AllOutputsAreEmpty()) return;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (compiled.weights[i] && compiled.IsValueInput(i)) {
        bound.Supply(i, compiled.weights[i]->in_place);
      }
    }
    for (const TaskDef& task : compiled.result.GetTaskDefs()) {
      LaunchPlan plan;
      plan.Prepare(*task.kernel, task.LaunchFor(bound.get(), device_));
      const size_t scratch = Take(plan.workspace_bytes);
      Return(scratch, plan.workspace_bytes);
      model_.launches.push_back({&node, &task, std::move(plan), scratch, inputs, outputs});
    }
  }

  size_t InputSlot(const CompiledNode& compiled, size_t i) {
    const ValueId id = compiled.node->inputs[i];
    if (id == kNoValue) return StaticModel::kNoSlot;
    if (compiled.weights[i]) {
      model_.weights.push_back({&compiled, i});
      return AddSlot(compiled.input(i), Place::kWeight, model_.weights.size() - 1);
    }
    if (!slots_.contains(id)) slots_[id] = AddExternal(id, compiled.input(i));
    return slots_[id];
  }

  size_t OutputSlot(const CompiledNode& compiled, size_t i) {
    const ValueId id = compiled.node->outputs[i];
    if (id == kNoValue) return StaticModel::kNoSlot;
    const Value& value = compiled.output(i);
    if (escapes_[id]) return slots_[id] = AddExternal(id, value);
    return slots_[id] = AddSlot(value, Place::kWorkspace, Take(ByteSize(value.type, value.shape)));
  }

  size_t AddExternal(ValueId id, const Value& value) {
    model_.externals.push_back(id);
    return AddSlot(value, Place::kExternal, model_.externals.size() - 1);
  }

  size_t AddSlot(const Value& value, Place place, size_t where) {
    model_.slots.push_back({{value.type, 0, value.shape, {}}, place, where});
    return model_.slots.size() - 1;
  }

  size_t Take(size_t bytes) {
    if (bytes == 0) return 0;
    bytes = RoundUp(bytes, GS_BLOCK_ALIGNMENT);
    const std::optional<size_t> offset = free_.Take(bytes);
    if (!offset) Fail(GS_OUT_OF_MEMORY, "the tensors that are alive at once are too large");
    model_.workspace_bytes = std::max(model_.workspace_bytes, *offset + bytes);
    model_.tensor_bytes += bytes;
    return *offset;
  }

  void Return(size_t offset, size_t bytes) {
    if (bytes > 0) free_.Return(offset, RoundUp(bytes, GS_BLOCK_ALIGNMENT));
  }

  std::span<const CompiledNode> nodes_;
  const std::vector<bool>& escapes_;
  const Device& device_;
  StaticModel model_;
  std::unordered_map<ValueId, size_t> slots_;
  std::vector<std::vector<ValueId>> dying_;  // By step.
  FreeList free_{kMaxTensorBytes};
};

}  // namespace

StaticModel CompileStaticModel(std::string name, std::span<const CompiledNode> nodes,
                               const std::vector<bool>& escapes, const Device& device) {
  return StaticCompiler(nodes, escapes, device).Compile(std::move(name));
}

}  // namespace gs::lowering
