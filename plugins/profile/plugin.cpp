// The profile plugin: what ran when, on which stream and rank.
#include "gearshift/cpp/plugin.hpp"
#include "interface.hpp"

GS_PLUGIN({"profile.profiler", GS_PROFILER_ID, &gs::profile::kProfilerTable})
