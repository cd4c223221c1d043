// The step's options for the listener.
#pragma once

#include "gearshift/cpp/step.hpp"
#include "network/server.hpp"

namespace gs::serve {

inline constexpr const char* kKeyVariable = "GEARSHIFT_API_KEY";

// Throws if they would open the server to other machines by an oversight.
ServerSettings ReadServerSettings(const StepCall& call);

Clock::duration SecondsOption(const StepCall& call, const char* option);

}  // namespace gs::serve
