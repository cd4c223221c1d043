#include "target/space_registries.hpp"

#include <algorithm>
#include <ranges>

#include "gearshift/cpp/operator.hpp"
#include "gearshift/io/csv_cells.hpp"
#include "operators/builtin.hpp"
#include "target/installed_operators.hpp"

namespace gs::lowering {
namespace {

RegistryArray GatherRegistries(Host host, const gs_model_source& source) {
  RegistryArray registries;
  const auto add = [&](const gs_operators& table, void* context) {
    registries[RegistryOf(table)].Add(table, context);
  };
  add(OperatorTable<AddBuiltinOperators>(), nullptr);
  if (source.kernels != nullptr) {
    WithContext([&] { add(*source.kernels, source.kernel_context); }, "the model's own kernels");
  }
  ForEachInstalledTable(host, [&](const gs_operators& table) { add(table, nullptr); });
  return registries;
}

// Lowering itself knows these.
bool NeedsNoRegistry(const Node& node) {
  return !node.bodies.empty() || node.transfer != Transfer::kNone;
}

}  // namespace

SpaceRegistries::SpaceRegistries(Host host, gs_options options, const gs_model_source& source)
    : by_tag_(GatherRegistries(host, source)) {
  WithContext([&] { ReadTags(FindOption(options, "opp_kernel")); }, "option opp_kernel");
}

void SpaceRegistries::ReadTags(std::string_view list) {
  for (const auto item : std::views::split(list, ',')) {
    const std::string name(TrimCell({item.begin(), item.end()}));
    if (name == "all") {
      tags_all_ = true;
      continue;
    }
    // A misspelt name would tag nothing, and leave the base package running unnoticed.
    Require(std::ranges::any_of(by_tag_, [&](const auto& each) { return each.Defines(name); }),
            "no plugin defines the operator '", name, "'");
    tagged_.insert(name);
  }
}

VersionTag SpaceRegistries::TagOf(const Node& node) const {
  const bool is_tagged = tags_all_ || (!tagged_.empty() && tagged_.contains(node.QualifiedOp()));
  return is_tagged && !NeedsNoRegistry(node) ? VersionTag::kOppKernel : VersionTag::kOpp;
}

const gs_operator& SpaceRegistries::OperatorFor(const Node& node) const {
  const OperatorRegistry& upgraded = Get(VersionTag::kOppKernel);
  if (!IsStandard(node)) {
    RequireSupport(upgraded.Defines(node.QualifiedOp()),
                   "it is tagged for the registry opp_kernel, which lacks this operator");
    return upgraded.OperatorFor(node);
  }
  const OperatorRegistry& base = Get(VersionTag::kOpp);
  RequireSupport(!upgraded.Defines(node.QualifiedOp()) || base.Defines(node.QualifiedOp()),
                 "the registry opp lacks this operator; to use the one in opp_kernel, name it in "
                 "the option opp_kernel");
  return base.OperatorFor(node);
}

}  // namespace gs::lowering
