#include "offers.hpp"

#include "plans/service.hpp"
#include "plans/steps.hpp"

namespace gs::hotspot {

std::vector<gs_offer> PlanOffers() {
  return {OfferPlanner("hotspot.planner"), OfferStep<PlanStep>("hotspot.plan"),
          OfferStep<ScoreStep>("hotspot.score")};
}

}  // namespace gs::hotspot
