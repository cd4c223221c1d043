// The compute graph: what import makes, the passes rewrite and lowering reads.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "gearshift/cpp/tensor.hpp"
#include "gearshift/draft/state.h"
#include "graph/attributes.hpp"
#include "graph/constant.hpp"

namespace gs::lowering {

using ValueId = size_t;
inline constexpr ValueId kNoValue = -1;  // An omitted input or output.
inline constexpr size_t kNoNode = -1;

// What is known of the items of a sequence or an optional.
struct Contents {
  bool is_sequence = false;
  bool is_optional = false;
  bool is_vacant = false;  // It has no item yet, so the first one decides the rest.
  gs_type type = 0;
  std::optional<gs_shape> shape;  // What all have in common. Absent if not even the rank.

  bool operator==(const Contents&) const = default;
};

struct Value {
  std::string name;
  gs_type type = 0;  // 0 until it is inferred.
  gs_shape shape{};
  ConstantPtr constant;
  ConstantPtr symbolic;  // Elements of shape arithmetic, some of which are symbols.
  bool on_accelerator = false;
  bool is_state = false;  // No node computes it, and the one that reads it may change it.

  // With either, the shape is one open size.
  bool any_rank = false;             // Only a run can tell the rank.
  std::optional<Contents> contents;  // It is a tensor of packed items; see items.h.

  bool IsSequence() const { return contents && contents->is_sequence; }

  // Gives an input the shape, or only the rank, of the runs that a program is for.
  void Narrow(const gs_shape& known) {
    shape = known;
    any_rank = false;
  }

  // Those of gs_tensor that are known at load.
  uint32_t Flags() const {
    return (constant ? uint32_t{GS_TENSOR_CONSTANT} : 0) |
           (is_state ? uint32_t{GS_TENSOR_STATE} : 0);
  }
};

enum class Transfer { kNone, kUpload, kDownload, kWithinDevice };

struct Body;

struct Node {
  std::string name;
  std::string domain;
  std::string op;
  int64_t opset = 0;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  Attributes attributes;
  size_t index = 0;          // In the imported graph. A fused node takes its last node's.
  std::vector<Body> bodies;  // Of If, Loop and ByRank.

  // Set when the graph is scheduled.
  bool on_host = false;  // Shape arithmetic, which the dispatcher computes at once.
  size_t stream = 0;     // It also tells the backend.
  Transfer transfer = Transfer::kNone;

  bool Is(std::string_view standard_op) const { return op == standard_op && domain.empty(); }
  // Its body is compiled when a run brings the ranks of its inputs.
  bool IsByRank() const { return op == "ByRank" && !bodies.empty(); }
  ValueId input(size_t i) const { return i < inputs.size() ? inputs[i] : kNoValue; }
  std::string QualifiedOp() const { return domain.empty() ? op : domain + "." + op; }
};

// Writes: node 'name' (Op)
void AppendTo(std::string& text, const Node& node);

// Skips the omitted ones.
inline auto Present(const std::vector<ValueId>& ids) {
  return ids | std::views::filter([](ValueId id) { return id != kNoValue; });
}

struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;  // Producers come before their consumers.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;

  ValueId Add(Value value);

  template <typename T>
  ValueId AddConstant(const std::string& name, const std::vector<T>& elements) {
    return Add({name, kTypeOf<T>, MakeShape({std::ssize(elements)}),
                Constant::CopyOf(std::as_bytes(std::span(elements)))});
  }

  // Drops the nodes that no output depends on, and the constants that nothing reads.
  void RemoveDeadNodes();

  // For each value, the index of the node that computes it, or kNoNode.
  std::vector<size_t> Producers() const;

  // For each value, how many nodes and outputs of the graph read it.
  std::vector<size_t> CountReaders() const;

  // For each node, the indices of the nodes that compute its inputs.
  std::vector<std::vector<size_t>> Predecessors() const;

  // order lists every node's present index.
  void Reorder(const std::vector<size_t>& order);

  // Reads the constants, in bodies too, so that they no longer depend on a file.
  void KeepConstants() const;

  // Both take in the nodes of bodies, at any depth.
  void ForEachNode(const std::function<void(const Node&)>& visit) const;
  std::map<std::string, size_t> CountOperators() const;
};

// What a body reads from the graphs around it passes through each level once: as the inputs after
// its declared ones, which stand for its node's inputs from first_capture on.
struct Body {
  std::string name;
  Graph graph;
  size_t first_capture = 0;
  bool is_optimized = false;  // For the forms that its inputs have now.
};

}  // namespace gs::lowering
