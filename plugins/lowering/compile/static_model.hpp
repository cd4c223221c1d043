// A run of nodes whose shapes are all known, compiled whole: a flat list of launches, with every
// launch plan worked out and every inner tensor given an offset in its device's workspace.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "compile/compiled_node.hpp"

namespace gs::lowering {

struct StaticModel {
  enum class Place {
    kWorkspace,  // `where` is an offset.
    kWeight,     // It indexes weights.
    kExternal,   // It indexes externals, whose memory each run brings.
  };

  struct Slot {
    gs_tensor tensor;
    Place place;
    size_t where;
    Placement placement;
  };

  static constexpr size_t kNoSlot = -1;

  struct Launch {
    const Node* node;
    const TaskDef* task;
    LaunchPlan plan;
    size_t workspace;            // A slot.
    std::vector<size_t> inputs;  // Slots.
    std::vector<size_t> outputs;
  };

  struct PlacedSignal {
    size_t launches_before;
    Signal signal;
  };

  struct WeightUse {
    const CompiledNode* node;
    size_t input;
  };

  std::string name;
  std::vector<Slot> slots;
  std::vector<Launch> launches;  // Of all streams, in the order of their dispatch.
  std::vector<PlacedSignal> signals;
  std::vector<WeightUse> weights;
  std::vector<ValueId> externals;  // Its inputs, and the results that outlive it.
  std::map<Placement, size_t> workspace_bytes;
  size_t tensor_bytes = 0;  // What the workspace would be if nothing were reused.
};

// escapes tells, for each value, whether it is needed after the last of these nodes. Such values
// never live in the workspace, which other models share.
StaticModel CompileStaticModel(std::string name, std::span<const CompiledNode> nodes,
                               const std::vector<bool>& escapes, const Devices& devices);

}  // namespace gs::lowering
