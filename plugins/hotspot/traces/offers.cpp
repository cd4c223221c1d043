#include "offers.hpp"

namespace gs::hotspot {

std::vector<gs_offer> TraceOffers() { return {}; }

}  // namespace gs::hotspot
