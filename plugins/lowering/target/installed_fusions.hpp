// Finds the fusions that plugins offer.
#pragma once

#include <string>
#include <vector>

#include "gearshift/cpp/host.hpp"
#include "gearshift/draft/fusion.h"

namespace gs {

GS_CONTRACT(gs_fusion, rewrite, rewrite);
GS_CONTRACT(gs_graph_node, attribute_count, domain, op);

}  // namespace gs

namespace gs::lowering {

struct InstalledFusion {
  std::string name;
  gs_fusion table;
  void* self;
};

// In search order. One that fails to load costs a warning.
inline std::vector<InstalledFusion> FindFusions(Host host) {
  std::vector<InstalledFusion> fusions;
  for (const std::string& name : host.FeatureNames(GS_FUSION_ID)) {
    try {
      const auto feature = host.Acquire<gs_fusion>(name, nullptr, GS_FUSION_ID);
      fusions.push_back({name, ReadStruct(feature.table), feature.self});
    } catch (const Error& error) {
      host.Log(GS_LOG_WARNING, "the fusion ", name, " is left out: ", error.what());
    }
  }
  return fusions;
}

}  // namespace gs::lowering
