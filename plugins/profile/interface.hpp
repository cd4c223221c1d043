// The C table. profile.h describes each call.
#pragma once

#include "gearshift/profile.h"

namespace gs::profile {

extern const gs_profiler kProfilerTable;

}  // namespace gs::profile
