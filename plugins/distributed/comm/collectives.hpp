// The feature distributed.collectives.
#pragma once

#include "gearshift/collectives.h"
#include "gearshift/plugin.h"

namespace gs::distributed {

// Its self is the const gs_host*.
const gs_collectives& CollectivesTable();

inline gs_offer OfferCollectives() {
  return {"distributed.collectives", GS_COLLECTIVES_ID, &CollectivesTable()};
}

}  // namespace gs::distributed
