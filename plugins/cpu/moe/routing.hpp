// Chooses each token's experts. It knows nothing of weights.
#pragma once

#include <span>

#include "gearshift/experts.h"

namespace gs::cpu {

// Fills chosen with one token's best experts, the best first. A tie goes to the higher index.
// Weights are the softmax of all the logits, or of the chosen ones if normalized. A NaN logit makes
// them all NaN.
void ChooseExperts(std::span<const float> logits, bool normalized,
                   std::span<gs_expert_choice> chosen);

}  // namespace gs::cpu
