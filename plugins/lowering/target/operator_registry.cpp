#include "target/operator_registry.hpp"

#include "gearshift/cpp/structs.hpp"
#include "target/transfers.hpp"

namespace gs::lowering {
namespace {

template <typename Table>
std::vector<Table> CopyTables(const Table* const* tables, size_t count) {
  Require(tables != nullptr || count == 0, "its array of ", Contract<Table>::kName, " is NULL");
  std::vector<Table> copies(count);
  for (size_t i = 0; i < count; ++i) {
    copies[i] = WithContext([&] { return ReadStruct(tables[i]); }, "entry ", i);
  }
  return copies;
}

template <typename Table>
std::string QualifiedOpOf(const Table& table) {
  return Node{.domain = table.domain, .op = table.op}.QualifiedOp();
}

}  // namespace

void OperatorRegistry::Add(const gs_operators& table, void* context) {
  RequireStruct(&table);
  const auto operators = CopyTables(table.operators, table.operator_count);
  const auto kernels = CopyTables(table.kernels, table.kernel_count);
  for (const gs_operator& op : operators) operators_[QualifiedOpOf(op)].push_back(op);
  for (const gs_kernel& kernel : kernels) {
    kernels_[QualifiedOpOf(kernel)].push_back({kernel, context});
  }
}

const gs_operator& OperatorRegistry::OperatorFor(const Node& node) const {
  // Lowering itself knows these.
  static constexpr gs_operator kControlFlow = {.flags = GS_OPERATOR_NEVER_FOLDED};
  if (!node.bodies.empty()) return kControlFlow;
  if (node.transfer != Transfer::kNone) return kTransferOperator;

  const auto found = operators_.find(node.QualifiedOp());
  // A node may have written its domain into its operator's name.
  RequireSupport(found != operators_.end() && found->second[0].domain == node.domain,
                 "no plugin defines this operator");
  std::string offered;
  for (const gs_operator& op : found->second) {
    const bool open_ended = op.last_opset == 0;
    if (node.opset >= op.first_opset && (open_ended || node.opset <= op.last_opset)) return op;
    offered += StrCat(offered.empty() ? "" : ", ", op.first_opset,
                      open_ended ? " and later" : StrCat(" to ", op.last_opset));
  }
  Fail(GS_UNSUPPORTED, "the model has opset ", node.opset, "; supported: ", offered);
}

std::span<const RegisteredKernel> OperatorRegistry::KernelsFor(const Node& node) const {
  const auto found = kernels_.find(node.QualifiedOp());
  if (found == kernels_.end()) return {};
  return found->second;
}

}  // namespace gs::lowering
