// Tells the passes which backend would run a node, and in which type. Only claims decide.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "graph/graph.hpp"
#include "target/target.hpp"

namespace gs::lowering {

struct Place {
  bool on_accelerator = false;
  // Both are empty if the node runs as it is written.
  std::vector<size_t> widened_inputs;  // Of 16 bits, which the kernel wants in float32.
  std::vector<gs_type> output_types;   // What it then gives.
};

class Placer {
 public:
  enum class Scope { kModel, kBody };  // The bodies of If and Loop run on the CPU.
  enum class Types { kAsWritten, kMayWiden };

  // True for a 16-bit value that is cast from float32, and so costs nothing to read in that type.
  using IsWide = std::function<bool(ValueId)>;

  Placer(const Target& target, Scope scope, Types types);

  const Target& target() const { return target_; }
  bool has_accelerator() const { return has_accelerator_; }

  // `written` binds the node, with the types of its outputs. Nothing if no kernel takes it.
  std::optional<Place> Find(const Graph& graph, const Node& node, const gs_node* written,
                            const IsWide& is_wide = nullptr) const;

  // False for what only moves or casts elements, or works out sizes. Such a node belongs to no
  // backend: a fusion may fold it into its reader, wherever that runs.
  bool Computes(const Graph& graph, const Node& node) const;

  // True for the nodes that no pass may take from the accelerator.
  bool Accelerates(const Graph& graph, const Node& node, const gs_node* written) const;

 private:
  const Target& target_;
  bool has_accelerator_;
  Types types_;
};

}  // namespace gs::lowering
