#include "target/operator_registry.hpp"

#include <algorithm>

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

bool Covers(const gs_operator& op, int64_t opset) {
  return opset >= op.first_opset && (op.last_opset == 0 || opset <= op.last_opset);
}

}  // namespace

void FailForClash(const Node& node, std::string_view what, const std::string& first,
                  const std::string& second) {
  const std::string name = node.QualifiedOp();
  Fail(GS_INVALID_ARGUMENT, "both ", first, " and ", second, " offer ", what,
       "; choose with --prefer ", name, '=', first, " or --prefer ", name, '=', second,
       " (the option prefer), or remove a plugin: `gearshift plugins list` shows their files");
}

void OperatorRegistry::Add(const gs_operators& table, void* context, std::string_view provider) {
  RequireStruct(&table);
  const auto operators = CopyTables(table.operators, table.operator_count);
  const auto kernels = CopyTables(table.kernels, table.kernel_count);
  for (const gs_operator& op : operators) {
    operators_[QualifiedOpOf(op)].push_back({op, std::string(provider)});
  }
  for (const gs_kernel& kernel : kernels) {
    kernels_[QualifiedOpOf(kernel)].push_back({kernel, context, std::string(provider)});
  }
}

std::set<std::string> OperatorRegistry::OfferedBy(std::string_view provider) const {
  std::set<std::string> names;
  const auto gather = [&](const auto& by_name) {
    for (const auto& [name, offers] : by_name) {
      const auto is_its = [&](const auto& offer) { return offer.provider == provider; };
      if (std::ranges::any_of(offers, is_its)) names.insert(name);
    }
  };
  gather(operators_);
  gather(kernels_);
  return names;
}

void OperatorRegistry::Prefer(const std::string& name, const std::string& provider) {
  if (!Defines(name)) return;
  std::vector<RegisteredOperator>& operators = operators_[name];
  std::vector<RegisteredKernel>& kernels = kernels_[name];
  const auto is_its = [&](const auto& offer) { return offer.provider == provider; };
  if (std::ranges::none_of(operators, is_its) && std::ranges::none_of(kernels, is_its)) return;
  if (!preferred_.emplace(name, provider).second) return;
  std::set<std::string, std::less<>> definers;
  for (const RegisteredOperator& op : operators) definers.insert(op.provider);

  // A kernel trusts the shapes of the definition that it was written for, so the two stay together.
  // One that came without a definition was written for lowering's.
  const std::string definer(definers.contains(provider) ? provider : kLoweringItself);
  if (definers.size() > 1 && definers.contains(definer)) {
    std::erase_if(operators, [&](const auto& op) { return op.provider != definer; });
    std::erase_if(kernels, [&](const RegisteredKernel& kernel) {
      if (kernel.provider == definer || kernel.provider == kModelItself) return false;
      return definer != kLoweringItself || definers.contains(kernel.provider);
    });
  }
  auto others = kernels.begin();
  for (auto kernel = kernels.begin(); kernel != kernels.end(); ++kernel) {
    if (kernel->provider == kModelItself || kernel->provider == provider) {
      std::rotate(others++, kernel, kernel + 1);
    }
  }

  const auto is_foreign = [&](const RegisteredKernel& kernel) {
    return kernel.provider == provider && provider != StrCat("operators.", kernel.backend);
  };
  if (definer != kLoweringItself || std::ranges::any_of(kernels, is_foreign))
    replaced_.insert(name);
}

bool OperatorRegistry::IsPreferred(const Node& node, const RegisteredKernel& kernel) const {
  const auto found = preferred_.find(node.QualifiedOp());
  return found != preferred_.end() && found->second == kernel.provider;
}

void OperatorRegistry::FenceCpuKernelsOf(std::string_view provider) {
  for (auto& [name, kernels] : kernels_) {
    for (RegisteredKernel& kernel : kernels) {
      if (kernel.provider != provider || kernel.backend != std::string_view("cpu")) continue;
      kernel.is_fenced = true;
      kernel.flags &= ~uint64_t{GS_KERNEL_DIVISIBLE};  // Each part would copy the whole back.
    }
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
  const RegisteredOperator* first = nullptr;
  for (const RegisteredOperator& op : found->second) {
    if (!Covers(op, node.opset)) continue;
    if (first == nullptr) first = &op;
    // Whoever gives a model operators of its own has chosen them.
    if (op.provider != first->provider && first->provider != kModelItself &&
        op.provider != kModelItself) {
      FailForClash(node, "this operator", first->provider, op.provider);
    }
  }
  if (first != nullptr) return *first;

  std::string offered;
  for (const gs_operator& op : found->second) {
    offered += StrCat(offered.empty() ? "" : ", ", op.first_opset,
                      op.last_opset == 0 ? " and later" : StrCat(" to ", op.last_opset));
  }
  Fail(GS_UNSUPPORTED, "the model has opset ", node.opset, "; supported: ", offered);
}

std::span<const RegisteredKernel> OperatorRegistry::KernelsFor(const Node& node) const {
  const auto found = kernels_.find(node.QualifiedOp());
  if (found == kernels_.end()) return {};
  return found->second;
}

}  // namespace gs::lowering
