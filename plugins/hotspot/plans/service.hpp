// The feature hotspot.planner: planning and scoring for other plugins and embedding programs.
#pragma once

#include "gearshift/plugin.h"

namespace gs::hotspot {

gs_offer OfferPlanner(const char* name);

}  // namespace gs::hotspot
