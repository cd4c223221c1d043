#include "offers.hpp"

namespace gs::hotspot {

std::vector<gs_offer> PolicyOffers() { return {}; }

}  // namespace gs::hotspot
