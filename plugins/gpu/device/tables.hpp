// The features of a backend on either API.
#pragma once

#include "device/driver.hpp"
#include "gearshift/cpp/plugin.hpp"
#include "operators/operator.hpp"

namespace gs::gpu {

gs_status* OpenDevice(const Api& api, Host host, gs_options options, gs_device** out);
gs_backend BackendTable(decltype(gs_backend::open) open);
gs_abilities AbilitiesTable(const gs_backend* backend);

template <const Api& kApi>
void AddKernelsFor(OperatorSet& set) {
  Family::AddAll(set, kApi.name);
}

// Nothing here needs the driver, which is loaded when a device is opened.
template <const Api& kApi>
std::vector<gs_offer> BackendOffers() {
  static const std::string kNames[] = {StrCat("backend.", kApi.name),
                                       StrCat("abilities.", kApi.name),
                                       StrCat("kernels.", kApi.name)};
  static const gs_backend kBackend =
      BackendTable([](void* self, gs_options options, gs_device** out) {
        return OpenDevice(kApi, Host::FromSelf(self), options, out);
      });
  static const gs_abilities kAbilities = AbilitiesTable(&kBackend);
  return {{kNames[0].c_str(), GS_BACKEND_ID, &kBackend},
          {kNames[1].c_str(), GS_ABILITIES_ID, &kAbilities},
          {kNames[2].c_str(), GS_OPERATORS_ID, &OperatorTable<AddKernelsFor<kApi>>()}};
}

}  // namespace gs::gpu
