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
  const auto add = [&](const gs_operators& table, void* context, std::string_view provider) {
    registries[RegistryOf(table)].Add(table, context, provider);
  };
  add(OperatorTable<AddBuiltinOperators>(), nullptr, kLoweringItself);
  if (source.kernels != nullptr) {
    WithContext([&] { add(*source.kernels, source.kernel_context, kModelItself); },
                "the model's own kernels");
  }
  ForEachInstalledTable(
      host, [&](const gs_operators& table, const std::string& name) { add(table, nullptr, name); });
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
  WithContext([&] { ReadPreferences(FindOption(options, "prefer")); }, "option prefer");
  if (const std::string_view fenced = FindOption(options, "fence"); !fenced.empty()) {
    Require(std::ranges::any_of(by_tag_,
                                [&](const auto& each) { return !each.OfferedBy(fenced).empty(); }),
            "option fence: '", fenced, "' offers no operators");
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
  std::vector<std::string> for_all;
  for (const auto item : std::views::split(list, ',')) {
    const std::string_view text(item.begin(), item.end());
    if (const size_t sign = text.find('='); sign != std::string_view::npos) {
      Prefer(std::string(TrimCell(text.substr(sign + 1))),
             std::string(TrimCell(text.substr(0, sign))));
    } else {
      for_all.emplace_back(TrimCell(text));
    }
  }
  for (const std::string& provider : for_all) Prefer(provider, std::nullopt);
}

void SpaceRegistries::Prefer(const std::string& provider, const std::optional<std::string>& only) {
  bool is_offered = false;
  for (OperatorRegistry& registry : by_tag_) {
    for (const std::string& name : registry.OfferedBy(provider)) {
      if (only && name != *only) continue;
      registry.Prefer(name, provider);
      is_offered = true;
    }
  }
  Require(is_offered, "'", provider, "' does not offer ",
          only ? StrCat("'", *only, "'") : "any operator",
          "; give an installed feature, such as operators.cpu or Relu=operators.cpu");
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
