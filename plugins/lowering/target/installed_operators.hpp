// Finds the tables of operators and kernels that plugins offer.
#pragma once

#include "gearshift/cpp/host.hpp"
#include "gearshift/operator.h"

namespace gs::lowering {

inline gs_registry_tag RegistryOf(const gs_operators& table) {
  const gs_registry_tag tag = ReadStruct(&table).registry;
  Require(tag == GS_REGISTRY_OPP || tag == GS_REGISTRY_OPP_KERNEL, "there is no registry ", tag);
  return tag;
}

// In search order. A feature named kernels.NAME serves only backend.NAME, if there is one, so a
// model on another backend does not pay for loading it.
inline std::vector<std::string> OperatorFeaturesFor(Host host, std::string_view backend) {
  std::vector<std::string> names = host.FeatureNames(GS_OPERATORS_ID);
  for (const std::string& other : host.FeatureNames(GS_BACKEND_ID)) {
    const std::string name = other.substr(other.find('.') + 1);
    if (name != backend && name != "cpu") std::erase(names, "kernels." + name);
  }
  return names;
}

// Calls visit(table, feature's name) for each. One that fails to load, or for which `visit`
// throws, costs a warning.
template <typename Visit>
void ForEachInstalledTable(Host host, const std::vector<std::string>& names, const Visit& visit) {
  for (const std::string& name : names) {
    try {
      visit(*host.Acquire<gs_operators>(name, nullptr, GS_OPERATORS_ID).table, name);
    } catch (const Error& error) {
      host.Log(GS_LOG_WARNING, "the operators of ", name, " are left out: ", error.what());
    }
  }
}

}  // namespace gs::lowering
