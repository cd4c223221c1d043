// The operators that lowering knows by itself. The SDK's gearshift/ops defines them.
#pragma once

#include "gearshift/cpp/operator.hpp"

namespace gs::lowering {

void AddBuiltinOperators(OperatorSet& set);

}  // namespace gs::lowering
