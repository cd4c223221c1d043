#include "offers.hpp"

namespace gs::hotspot {

std::vector<gs_offer> PlanOffers() { return {}; }

}  // namespace gs::hotspot
