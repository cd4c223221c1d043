// The operators and kernels of every installed plugin.
#pragma once

#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "gearshift/cpp/host.hpp"
#include "gearshift/operator.h"
#include "graph/graph.hpp"

namespace gs::lowering {

inline bool IsValueInput(const gs_operator& op, size_t input) {
  return input < 64 && (op.value_inputs >> input & 1) != 0;
}

inline bool HasFlag(const gs_operator& op, uint64_t flag) { return (op.flags & flag) != 0; }

class OperatorRegistry {
 public:
  // Keeps the kernels of one backend. A plugin that fails to load costs a warning.
  OperatorRegistry(Host host, std::string backend);

  // The first one registered for the node's opset; ours come first. UNSUPPORTED if there is none.
  const gs_operator& OperatorFor(const Node& node) const;

  // In search order, so that a dropped-in kernel is asked before the backend's own.
  std::span<const gs_kernel> KernelsFor(const Node& node) const;

 private:
  using Key = std::pair<std::string, std::string>;  // Domain and operator.

  void Add(const gs_operators& table);

  std::string backend_;
  std::map<Key, std::vector<gs_operator>> operators_;
  std::map<Key, std::vector<gs_kernel>> kernels_;
};

}  // namespace gs::lowering
