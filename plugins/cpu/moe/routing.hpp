// Chooses each token's experts. It knows nothing of weights.
#pragma once

#include <span>

#include "gearshift/experts.h"
#include "gearshift/ops/moe/router.hpp"

namespace gs::cpu {

// Fills chosen with one token's best experts, the best first. The choice bias is optional. A NaN
// logit is always chosen, so that it reaches the result.
void ChooseExperts(const ops::Router& router, std::span<const float> logits,
                   const float* choice_bias, std::span<gs_expert_choice> chosen);

}  // namespace gs::cpu
