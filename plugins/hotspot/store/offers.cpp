#include "offers.hpp"

#include "store/steps.hpp"

namespace gs::hotspot {

std::vector<gs_offer> StoreOffers() {
  return {OfferStep<ImportStep>("hotspot.import"), OfferStep<ShowStep>("hotspot.show"),
          OfferStep<ModelInfoStep>("hotspot.model-info"), OfferStep<ListStep>("hotspot.list"),
          OfferStep<RemoveStep>("hotspot.remove")};
}

}  // namespace gs::hotspot
