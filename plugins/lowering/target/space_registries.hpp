// One operator registry for each version tag, and which of them serves a node.
#pragma once

#include <array>
#include <set>
#include <string>

#include "gearshift/cpp/host.hpp"
#include "gearshift/model.h"
#include "target/operator_registry.hpp"

namespace gs::lowering {

enum class VersionTag : gs_registry_tag {
  kOpp = GS_REGISTRY_OPP,
  kOppKernel = GS_REGISTRY_OPP_KERNEL,
};

using RegistryArray = std::array<OperatorRegistry, 2>;  // By tag.

class SpaceRegistries {
 public:
  // Takes in lowering's own operators, the model's, and those of every installed plugin; one that
  // fails to load costs a warning. The option "opp_kernel" is "all", or a list of operators;
  // "prefer" is a list of FEATURE or OPERATOR=FEATURE; and "fence" names a feature.
  SpaceRegistries(Host host, gs_options options, const gs_model_source& source);

  const OperatorRegistry* Find(VersionTag tag) const {
    return static_cast<size_t>(tag) < by_tag_.size() ? &Get(tag) : nullptr;
  }
  VersionTag TagOf(const Node& node) const;

  // What lowering knows of an operator's meaning holds only for the base package's own.
  bool IsStandard(const Node& node) const {
    return TagOf(node) == VersionTag::kOpp && !Get(VersionTag::kOpp).IsReplaced(node);
  }

  // These ask only the registry that the node is tagged for.
  const gs_operator& OperatorFor(const Node& node) const;
  std::span<const RegisteredKernel> KernelsFor(const Node& node) const {
    return Get(TagOf(node)).KernelsFor(node);
  }
  bool IsPreferred(const Node& node, const RegisteredKernel& kernel) const {
    return Get(TagOf(node)).IsPreferred(node, kernel);
  }

 private:
  const OperatorRegistry& Get(VersionTag tag) const { return by_tag_[static_cast<size_t>(tag)]; }
  void ReadTags(std::string_view list);
  void ReadPreferences(std::string_view list);
  std::set<std::string> OfferedBy(std::string_view provider) const;  // Throws if there is none.

  RegistryArray by_tag_;
  bool tags_all_ = false;
  std::set<std::string> tagged_;  // As Node::QualifiedOp writes them.
};

}  // namespace gs::lowering
