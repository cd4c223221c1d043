#include "target/space_registries.hpp"

#include <algorithm>
#include <ranges>

#include "gearshift/cpp/operator.hpp"
#include "gearshift/io/csv_cells.hpp"
#include "operators/builtin.hpp"
#include "target/installed_operators.hpp"

namespace gs::lowering {
namespace {

RegistryArray GatherRegistries(Host host, gs_options options, const gs_model_source& source) {
  RegistryArray registries;
  const auto add = [&](const gs_operators& table, void* context, std::string_view provider) {
    registries[RegistryOf(table)].Add(table, context, provider);
  };
  add(OperatorTable<AddBuiltinOperators>(), nullptr, kLoweringItself);
  if (source.kernels != nullptr) {
    WithContext([&] { add(*source.kernels, source.kernel_context, kModelItself); },
                "the model's own kernels");
  }
  ForEachInstalledTable(
      host, OperatorFeaturesFor(host, FindOption(options, "backend")),
      [&](const gs_operators& table, const std::string& name) { add(table, nullptr, name); });
  return registries;
}

// Lowering itself knows these.
bool NeedsNoRegistry(const Node& node) {
  return !node.bodies.empty() || node.transfer != Transfer::kNone;
}

}  // namespace

SpaceRegistries::SpaceRegistries(Host host, gs_options options, const gs_model_source& source)
    : by_tag_(GatherRegistries(host, options, source)) {
  WithContext([&] { ReadTags(FindOption(options, "opp_kernel")); }, "option opp_kernel");
  WithContext([&] { ReadPreferences(FindOption(options, "prefer")); }, "option prefer");
  if (const std::string_view fenced = FindOption(options, "fence"); !fenced.empty()) {
    WithContext([&] { OfferedBy(fenced); }, "option fence");
    for (OperatorRegistry& registry : by_tag_) registry.FenceCpuKernelsOf(fenced);
  }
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

// A choice for one operator outranks one for all, and otherwise the earlier holds.
void SpaceRegistries::ReadPreferences(std::string_view list) {
  std::vector<std::pair<std::string, std::string>> choices;  // Operators, and their providers.
  std::ptrdiff_t single_count = 0;
  for (const auto item : std::views::split(list, ',')) {
    const std::string_view text(item.begin(), item.end());
    const size_t sign = text.find('=');
    const std::string provider(
        TrimCell(sign == std::string_view::npos ? text : text.substr(sign + 1)));
    const std::set<std::string> offered = OfferedBy(provider);
    if (sign == std::string_view::npos) {
      for (const std::string& name : offered) choices.emplace_back(name, provider);
    } else {
      const std::string name(TrimCell(text.substr(0, sign)));
      Require(offered.contains(name), provider, " does not offer '", name, "'");
      choices.emplace(choices.begin() + single_count++, name, provider);
    }
  }
  for (const auto& [name, provider] : choices) {
    for (OperatorRegistry& registry : by_tag_) registry.Prefer(name, provider);
  }
}

std::set<std::string> SpaceRegistries::OfferedBy(std::string_view provider) const {
  std::set<std::string> names;
  for (const OperatorRegistry& registry : by_tag_) names.merge(registry.OfferedBy(provider));
  Require(!names.empty(), "'", provider, "' does not offer any operator; give an installed ",
          "feature, such as operators.cpu");
  return names;
}

VersionTag SpaceRegistries::TagOf(const Node& node) const {
  const bool is_tagged = tags_all_ || (!tagged_.empty() && tagged_.contains(node.QualifiedOp()));
  return is_tagged && !NeedsNoRegistry(node) ? VersionTag::kOppKernel : VersionTag::kOpp;
}

const gs_operator& SpaceRegistries::OperatorFor(const Node& node) const {
  const OperatorRegistry& upgraded = Get(VersionTag::kOppKernel);
  if (TagOf(node) == VersionTag::kOppKernel) {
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
