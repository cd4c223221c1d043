// Chooses each token's experts. It knows nothing of weights.
#pragma once

#include <span>

#include "gearshift/experts.h"

namespace gs::cpu {

struct Router {
  bool normalized;           // Weights are the softmax of the chosen logits, not of all.
  bool ties_to_lower_index;  // As in TopK. MoE's own rule is the higher.
};

// Fills chosen with one token's best experts, the best first. A NaN logit makes all weights NaN.
void ChooseExperts(std::span<const float> logits, Router router,
                   std::span<gs_expert_choice> chosen);

}  // namespace gs::cpu
