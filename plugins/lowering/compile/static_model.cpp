#include "compile/static_model.hpp"

#include <unordered_map>

#include "support/free_list.hpp"

namespace gs::lowering {
namespace {

// A stream reuses only its own part of a workspace, which needs no ordering beyond the stream
// plan's.
struct Arena {
  FreeList free{kMaxTensorBytes};
  size_t bytes = 0;
  std::vector<size_t> slots;  // Their offsets count from the arena's start until it has one.
};

class StaticCompiler {
 public:
  StaticCompiler(std::span<const CompiledNode> nodes, const std::vector<bool>& escapes,
                 const Devices& devices)
      : nodes_(nodes), escapes_(escapes), devices_(devices) {}

  StaticModel Compile(std::string name) && {
    model_.name = std::move(name);
    for (const CompiledNode& compiled : nodes_) {
      AddSignals(compiled.before);
      WithContext([&] { Add(compiled); }, *compiled.node);
      AddSignals(compiled.after);
      for (const ValueId id : compiled.keeps_alive) {
        if (slots_.contains(id)) Return(slots_[id]);
      }
    }
    LayOutArenas();
    return std::move(model_);
  }

 private:
  void AddSignals(std::span<const Signal> signals) {
    for (const Signal& signal : signals) model_.signals.push_back({model_.launches.size(), signal});
  }

  void Add(const CompiledNode& compiled) {
    const Node& node = *compiled.node;
    if (compiled.Has(GS_OPERATOR_VIEW)) {
      const size_t source = InputSlot(compiled, 0);
      const size_t view = slots_[node.outputs[0]] =
          AddSlot(compiled.output(0), model_.slots[source].place, model_.slots[source].where);
      if (arena_of_.contains(source)) (arena_of_[view] = arena_of_[source])->slots.push_back(view);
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
      plan.Prepare(*task.kernel, task.LaunchFor(bound.get()));
      const size_t scratch = Take({.type = GS_UINT8,
                                   .shape = MakeShape({static_cast<int64_t>(plan.workspace_bytes)}),
                                   .on_accelerator = task.device != &devices_.cpu()},
                                  node.stream);
      Return(scratch);
      model_.launches.push_back({&node, &task, std::move(plan), scratch, inputs, outputs});
    }
  }

  size_t InputSlot(const CompiledNode& compiled, size_t i) {
    const ValueId id = compiled.node->inputs[i];
    if (id == kNoValue) return StaticModel::kNoSlot;
    if (compiled.weights[i]) {
      model_.weights.push_back({&compiled, i});
      return AddSlot(compiled.input(i), StaticModel::Place::kWeight, model_.weights.size() - 1);
    }
    if (!slots_.contains(id)) slots_[id] = AddExternal(id, compiled.input(i));
    return slots_[id];
  }

  size_t OutputSlot(const CompiledNode& compiled, size_t i) {
    const ValueId id = compiled.node->outputs[i];
    if (id == kNoValue) return StaticModel::kNoSlot;
    const Value& value = compiled.output(i);
    if (escapes_[id]) return slots_[id] = AddExternal(id, value);
    return slots_[id] = Take(value, compiled.node->stream);
  }

  size_t AddExternal(ValueId id, const Value& value) {
    model_.externals.push_back(id);
    return AddSlot(value, StaticModel::Place::kExternal, model_.externals.size() - 1);
  }

  size_t AddSlot(const Value& value, StaticModel::Place place, size_t where) {
    model_.slots.push_back({{value.type, 0, value.shape, {}}, place, where, PlacementOf(value)});
    return model_.slots.size() - 1;
  }

  size_t RoomFor(size_t slot) const {
    return RoundUp(ByteSize(model_.slots[slot].tensor), GS_BLOCK_ALIGNMENT);
  }

  // Returns a new slot in the workspace.
  size_t Take(const Value& value, size_t stream) {
    const size_t slot = AddSlot(value, StaticModel::Place::kWorkspace, 0);
    const size_t bytes = RoomFor(slot);
    if (bytes == 0) return slot;
    Arena& arena = arenas_[{PlacementOf(value), stream}];
    const std::optional<size_t> offset = arena.free.Take(bytes);
    if (!offset) Fail(GS_OUT_OF_MEMORY, "the tensors that are alive at once are too large");
    model_.slots[slot].where = *offset;
    model_.tensor_bytes += bytes;
    arena.bytes = std::max(arena.bytes, *offset + bytes);
    arena.slots.push_back(slot);
    arena_of_[slot] = &arena;
    return slot;
  }

  void Return(size_t slot) {
    const auto found = arena_of_.find(slot);
    if (found != arena_of_.end())
      found->second->free.Return(model_.slots[slot].where, RoomFor(slot));
  }

  void LayOutArenas() {
    for (const auto& [key, arena] : arenas_) {
      size_t& end = model_.workspace_bytes[key.first];
      for (const size_t slot : arena.slots) model_.slots[slot].where += end;
      end += arena.bytes;
    }
  }

  std::span<const CompiledNode> nodes_;
  const std::vector<bool>& escapes_;
  const Devices& devices_;
  StaticModel model_;
  std::unordered_map<ValueId, size_t> slots_;
  std::map<std::pair<Placement, size_t>, Arena> arenas_;  // The second is the stream.
  std::unordered_map<size_t, Arena*> arena_of_;           // By slot.
};

}  // namespace

StaticModel CompileStaticModel(std::string name, std::span<const CompiledNode> nodes,
                               const std::vector<bool>& escapes, const Devices& devices) {
  return StaticCompiler(nodes, escapes, devices).Compile(std::move(name));
}

}  // namespace gs::lowering
