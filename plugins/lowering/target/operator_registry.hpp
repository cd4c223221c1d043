// The operators and kernels of one package.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "gearshift/operator.h"
#include "graph/graph.hpp"

namespace gs::lowering {

inline bool IsValueInput(const gs_operator& op, size_t input) {
  return input < 64 && (op.value_inputs >> input & 1) != 0;
}

inline bool HasFlag(const gs_operator& op, uint64_t flag) { return (op.flags & flag) != 0; }

inline bool NeedsKernel(const Node& node, const gs_operator& op) {
  return node.bodies.empty() && !HasFlag(op, GS_OPERATOR_VIEW);
}

struct RegisteredKernel : gs_kernel {
  void* context;
};

class OperatorRegistry {
 public:
  void Add(const gs_operators& table, void* context);

  // The name is as Node::QualifiedOp writes it.
  bool Defines(const std::string& name) const { return operators_.contains(name); }

  // The first one registered for the node's opset; ours come first. UNSUPPORTED if there is none.
  const gs_operator& OperatorFor(const Node& node) const;

  // Of all backends. The model's own come first, and the rest in search order, so that a
  // dropped-in kernel precedes the backend's.
  std::span<const RegisteredKernel> KernelsFor(const Node& node) const;

 private:
  std::map<std::string, std::vector<gs_operator>> operators_;
  std::map<std::string, std::vector<RegisteredKernel>> kernels_;
};

}  // namespace gs::lowering
