// The operators and kernels of one package.
#pragma once

#include <map>
#include <set>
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

// Who offers an operator or a kernel: a feature, by its name, or one of these two.
inline constexpr std::string_view kLoweringItself = "lowering";
inline constexpr std::string_view kModelItself = "the model";

struct RegisteredOperator : gs_operator {
  std::string provider;
};

struct RegisteredKernel : gs_kernel {
  void* context;
  std::string provider;
  bool is_fenced = false;
};

// Says how to choose between two providers of a node's operator or kernel.
[[noreturn]] void FailForClash(const Node& node, std::string_view what, const std::string& first,
                               const std::string& second);

// Names of operators are as Node::QualifiedOp writes them.
class OperatorRegistry {
 public:
  void Add(const gs_operators& table, void* context, std::string_view provider = {});

  bool Defines(const std::string& name) const { return operators_.contains(name); }

  // Those that it defines, or has a kernel for.
  std::set<std::string> OfferedBy(std::string_view provider) const;

  // Settles the clashes over one operator, unless an earlier call has, or the offer is absent.
  void Prefer(const std::string& name, const std::string& provider);
  bool IsPreferred(const Node& node, const RegisteredKernel& kernel) const;

  // Whether the choice fell on another than lowering's definition or a backend's own kernel.
  bool IsReplaced(const Node& node) const {
    return !replaced_.empty() && replaced_.contains(node.QualifiedOp());
  }

  void FenceCpuKernelsOf(std::string_view provider);

  // The one for the node's opset. UNSUPPORTED if there is none, and a clash if there are two.
  const gs_operator& OperatorFor(const Node& node) const;

  // Of all backends: the model's own, the preferred provider's, and the rest in search order.
  std::span<const RegisteredKernel> KernelsFor(const Node& node) const;

 private:
  std::map<std::string, std::vector<RegisteredOperator>> operators_;
  std::map<std::string, std::vector<RegisteredKernel>> kernels_;
  std::map<std::string, std::string> preferred_;  // The provider, by operator.
  std::set<std::string> replaced_;
};

}  // namespace gs::lowering
