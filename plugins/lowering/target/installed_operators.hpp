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

// Calls visit(table, feature's name) in search order. One that fails to load, or for which `visit`
// throws, costs a warning.
template <typename Visit>
void ForEachInstalledTable(Host host, const Visit& visit) {
  for (const std::string& name : host.FeatureNames(GS_OPERATORS_ID)) {
    try {
      visit(*host.Acquire<gs_operators>(name, nullptr, GS_OPERATORS_ID).table, name);
    } catch (const Error& error) {
      host.Log(GS_LOG_WARNING, "the operators of ", name, " are left out: ", error.what());
    }
  }
}

}  // namespace gs::lowering
