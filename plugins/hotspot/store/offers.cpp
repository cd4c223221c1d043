#include "offers.hpp"

namespace gs::hotspot {

std::vector<gs_offer> StoreOffers() { return {}; }

}  // namespace gs::hotspot
