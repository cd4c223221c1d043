// Declares a plugin's entry point:
//
//   GS_PLUGIN(gs::OfferStep<Greet>("hello.greet"), gs::OfferStep<Wave>("hello.wave"))
#pragma once

#include <vector>

#include "gearshift/cpp/host.hpp"
#include "gearshift/plugin.h"

namespace gs::internal {

template <typename State>
gs_plugin DescribePlugin(std::span<const gs_offer> offers) {
  gs_plugin plugin{sizeof(gs_plugin), offers.data(), offers.size(), nullptr, nullptr};
  if constexpr (!std::is_void_v<State>) {
    plugin.create = [](const gs_host* host, void** out_self) {
      return Guard([&] { *out_self = new State(Host(host)); });
    };
    plugin.destroy = [](void* self) { delete static_cast<State*>(self); };
  }
  return plugin;
}

}  // namespace gs::internal

// Each host makes one State from its gs::Host; the features get it as `self`. The offers are listed
// one by one, or given as one std::vector<gs_offer>.
#define GS_PLUGIN_WITH_STATE(State, ...)                                           \
  const gs_plugin* gs_plugin_entry(uint32_t host_abi) {                            \
    static const std::vector<gs_offer> kOffers{__VA_ARGS__};                       \
    static const gs_plugin kPlugin = gs::internal::DescribePlugin<State>(kOffers); \
    return host_abi == GS_ABI_VERSION ? &kPlugin : nullptr;                        \
  }

#define GS_PLUGIN(...) GS_PLUGIN_WITH_STATE(void, __VA_ARGS__)
