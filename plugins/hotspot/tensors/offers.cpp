#include "offers.hpp"

namespace gs::hotspot {

std::vector<gs_offer> TensorOffers() { return {}; }

}  // namespace gs::hotspot
