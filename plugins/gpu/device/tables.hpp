// The features of a backend on either API.
#pragma once

#include "device/driver.hpp"
#include "gearshift/cpp/plugin.hpp"
#include "operators/operator.hpp"
#include "operators/split/live_split.hpp"
#include "operators/split/split_kernel.hpp"

namespace gs::gpu {

gs_status* OpenDevice(const Api& api, Host host, gs_options options, gs_device** out);
gs_backend BackendTable(decltype(gs_backend::open) open);
gs_abilities AbilitiesTable(const gs_backend* backend);

template <const Api& kApi>
void AddKernelsFor(OperatorSet& set) {
  Family::AddAll(set, kApi.name);
}

template <const Api& kApi>
void AddLiveKernelFor(OperatorSet& set) {
  set.AddKernel<LiveMoeKernel>(kApi.name, "gearshift", "BlockMoE");
}

// Nothing here needs the driver, which is loaded when a device is opened.
template <const Api& kApi>
std::vector<gs_offer> BackendOffers() {
  static const std::string kNames[] = {
      StrCat("backend.", kApi.name), StrCat("abilities.", kApi.name), StrCat("kernels.", kApi.name),
      StrCat("hot_experts.", kApi.name)};
  static const gs_backend kBackend =
      BackendTable([](void* self, gs_options options, gs_device** out) {
        return OpenDevice(kApi, Host::FromSelf(self), options, out);
      });
  static const gs_abilities kAbilities = AbilitiesTable(&kBackend);
  static const gs_hot_experts kHotExperts =
      HotExpertsTable([](gs_model_source* source, size_t max_moves, gs_expert_split** out) {
        return AttachLiveSplit(OperatorTable<AddLiveKernelFor<kApi>>(), source, max_moves, out);
      });
  return {{kNames[0].c_str(), GS_BACKEND_ID, &kBackend},
          {kNames[1].c_str(), GS_ABILITIES_ID, &kAbilities},
          {kNames[2].c_str(), GS_OPERATORS_ID, &OperatorTable<AddKernelsFor<kApi>>()},
          {kNames[3].c_str(), GS_HOT_EXPERTS_ID, &kHotExperts}};
}

}  // namespace gs::gpu
