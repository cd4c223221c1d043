#include "offers.hpp"

#include <algorithm>

#include "gearshift/cpp/structs.hpp"
#include "policies/arrangement.hpp"
#include "policies/policies.hpp"

namespace gs::hotspot {
namespace {

// To these policies one rank is as good as another, so they take the numbers that move the least.
template <SlotExperts (*kPlan)(const gs_layer_problem&)>
gs_offer OfferPolicy(const char* name) {
  static constexpr gs_placement_policy kTable{
      sizeof(gs_placement_policy),
      [](void*, const gs_layer_problem* problem, int32_t* out_experts) {
        return Guard([&] {
          const gs_layer_problem known = ReadStruct(problem);
          const SlotExperts plan = kPlan(known);
          std::ranges::copy(known.current != nullptr ? RenumberRanks(known, plan) : plan,
                            out_experts);
        });
      }};
  return {name, GS_PLACEMENT_POLICY_ID, &kTable};
}

}  // namespace

std::vector<gs_offer> PolicyOffers() {
  return {OfferPolicy<PlanBySearch>("placement_policy.search"),
          OfferPolicy<PlanGreedily>("placement_policy.greedy")};
}

}  // namespace gs::hotspot
