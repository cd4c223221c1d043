#include "offers.hpp"

#include "plans/service.hpp"
#include "plans/steps.hpp"
#include "plans/verify_step.hpp"

namespace gs::hotspot {

std::vector<gs_offer> PlanOffers() {
  return {OfferPlanner("hotspot.planner"), OfferStep<PlanStep>("hotspot.plan"),
          OfferStep<ScoreStep>("hotspot.score"), OfferStep<VerifyStep>("hotspot.verify")};
}

}  // namespace gs::hotspot
