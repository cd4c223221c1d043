// The step serve.http.
#pragma once

#include "gearshift/cpp/step.hpp"

namespace gs::serve {

void Serve(const StepCall& call);

}  // namespace gs::serve
