// The steps of gpu.so, and the APIs that they can reach.
#pragma once

#include <span>

#include "device/driver.hpp"
#include "gearshift/cpp/step.hpp"

namespace gs::gpu {

struct KnownApi {
  const char* name;
  const Api* api;  // Null if the build left it out.

  const Api& Get() const {
    if (api == nullptr) Fail(GS_FAILED_PRECONDITION, "Gearshift was built without its headers");
    return *api;
  }
};

std::span<const KnownApi> KnownApis();

void DevicesStep(const StepCall& call);
void BandwidthStep(const StepCall& call);

}  // namespace gs::gpu
