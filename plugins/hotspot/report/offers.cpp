#include "offers.hpp"

namespace gs::hotspot {

std::vector<gs_offer> ReportOffers() { return {}; }

}  // namespace gs::hotspot
