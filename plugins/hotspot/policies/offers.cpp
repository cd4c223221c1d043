#include "offers.hpp"

#include <algorithm>

#include "gearshift/cpp/structs.hpp"
#include "policies/policies.hpp"

namespace gs::hotspot {
namespace {

template <SlotExperts (*kPlan)(const gs_layer_problem&), bool kIsReference = false>
gs_offer OfferPolicy(const char* name) {
  static constexpr gs_placement_policy kTable{
      sizeof(gs_placement_policy),
      [](void*, const gs_layer_problem* problem, int32_t* out_experts) {
        return Guard([&] { std::ranges::copy(kPlan(ReadStruct(problem)), out_experts); });
      },
      kIsReference};
  return {name, GS_PLACEMENT_POLICY_ID, &kTable};
}

}  // namespace

std::vector<gs_offer> PolicyOffers() {
  return {OfferPolicy<PlanBySearch>("placement_policy.search"),
          OfferPolicy<PlanGreedily>("placement_policy.greedy"),
          OfferPolicy<PlanAsEplb, true>("placement_policy.eplb")};
}

}  // namespace gs::hotspot
