#include "target/abilities.hpp"

#include <vector>

#include "gearshift/cpp/feature.hpp"

namespace gs::lowering {
namespace {

std::vector<Ability> AgreedAbilities(Host host, const std::string& backend_name) {
  std::vector<Ability> agreed;
  const Feature<gs_negotiator> negotiator = FindNegotiator(host);
  if (negotiator.table == nullptr) return agreed;
  for (const Ability ability : kEveryAbility) {
    gs_feature_decision decision{.struct_size = sizeof(decision)};
    Check(negotiator->is_support_feature(negotiator.self, backend_name.c_str(),
                                         FeatureNameOf(ability), &decision));
    if (decision.supported != 0) agreed.push_back(ability);
  }
  return agreed;
}

}  // namespace

Abilities::Abilities(Host host, const std::string& backend_name, const gs_backend* backend) {
  const std::vector<Ability> agreed = AgreedAbilities(host, backend_name);
  if (agreed.empty()) return;
  const std::string name = "abilities." + backend_name;
  try {
    table_ = ReadStruct(host.Acquire<gs_abilities>(name, "1", GS_ABILITIES_ID).table);
    // The two features may have been found in different files.
    Require(table_.backend == backend, name, " belongs to another copy of it");
  } catch (const Error& error) {
    host.Log(GS_LOG_WARNING, "backend ", backend_name, ": its abilities are off: ", error.what());
    return;
  }
  for (const Ability ability : agreed) {
    if (HasFunctionsFor(table_, ability)) {
      agreed_.set(static_cast<size_t>(ability));
    } else {
      host.Log(GS_LOG_WARNING, "backend ", backend_name, ": ", FeatureNameOf(ability),
               " is off, since ", name, " lacks a function for it");
    }
  }
}

}  // namespace gs::lowering
