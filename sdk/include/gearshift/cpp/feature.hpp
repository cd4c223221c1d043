// Reaches feature.negotiator, without which all optional features are off.
#pragma once

#include "gearshift/cpp/host.hpp"
#include "gearshift/feature.h"

namespace gs {

// Its table is null if there is none.
inline Feature<gs_negotiator> FindNegotiator(Host host) {
  try {
    return host.Acquire<gs_negotiator>("feature.negotiator", "1", GS_NEGOTIATOR_ID);
  } catch (const Error& error) {
    host.Log(error.code() == GS_NOT_FOUND ? GS_LOG_DEBUG : GS_LOG_WARNING,
             "optional features are off: ", error.what());
    return {};
  }
}

// For whoever opens a backend.
inline void InitFeatures(Host host, const std::string& backend) {
  const Feature<gs_negotiator> negotiator = FindNegotiator(host);
  if (negotiator.table != nullptr) Check(negotiator->init(negotiator.self, backend.c_str()));
}

}  // namespace gs
