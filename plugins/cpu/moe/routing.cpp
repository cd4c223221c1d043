// Top-k by insertion.
#include "moe/routing.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace gs::cpu {
namespace {

// Leaves the logit in each choice's weight. NaN ranks as infinity, so that it is never passed over.
// The later of two equal logits wins, so the order of the visits settles ties.
void KeepLargestLogits(std::span<const float> logits, bool backwards,
                       std::span<gs_expert_choice> chosen) {
  for (size_t seen = 0; seen < logits.size(); ++seen) {
    const size_t expert = backwards ? logits.size() - 1 - seen : seen;
    const float logit =
        std::isnan(logits[expert]) ? std::numeric_limits<float>::infinity() : logits[expert];
    if (seen >= chosen.size() && logit < chosen.back().weight) continue;
    size_t place = std::min(seen, chosen.size() - 1);
    for (; place > 0 && chosen[place - 1].weight <= logit; --place) {
      chosen[place] = chosen[place - 1];
    }
    chosen[place] = {.expert = static_cast<uint32_t>(expert), .weight = logit};
  }
}

}  // namespace

void ChooseExperts(std::span<const float> logits, Router router,
                   std::span<gs_expert_choice> chosen) {
  KeepLargestLogits(logits, router.ties_to_lower_index, chosen);
  const float largest = chosen.front().weight;
  float sum = 0;
  for (gs_expert_choice& choice : chosen) {
    choice.weight = std::exp(choice.weight - largest);
    sum += choice.weight;
  }
  if (!router.normalized) {
    sum = 0;
    for (const float logit : logits) sum += std::exp(logit - largest);
  }
  for (gs_expert_choice& choice : chosen) choice.weight /= sum;
}

}  // namespace gs::cpu
