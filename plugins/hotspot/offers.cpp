#include "offers.hpp"

namespace gs::hotspot {

std::vector<gs_offer> AllOffers() {
  std::vector<gs_offer> all;
  for (const auto& part : {DumpOffers(), TensorOffers(), TraceOffers(), StoreOffers(),
                           PolicyOffers(), PlanOffers(), ReportOffers(), RecorderOffers()}) {
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

}  // namespace gs::hotspot
