// The C table of distributed.expert_parallel.
#pragma once

#include "gearshift/plugin.h"

namespace gs::distributed {

gs_offer OfferExpertParallel(const char* name);

}  // namespace gs::distributed
