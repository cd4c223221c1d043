#include "offers.hpp"

namespace gs::hotspot {

std::vector<gs_offer> DumpOffers() { return {}; }

}  // namespace gs::hotspot
