// Chooses each token's experts, and groups the choices by expert. It knows nothing of weights.
#pragma once

#include <cstdint>
#include <span>

namespace gs::cpu {

struct ExpertChoice {
  uint32_t expert;
  float weight;
  uint32_t row;  // Its place once the choices are grouped by expert.
};

// Fills chosen with one token's best experts, the best first. A tie goes to the higher index.
// Weights are the softmax of all the logits, or of the chosen ones if normalized. A NaN logit makes
// them all NaN.
void ChooseExperts(std::span<const float> logits, bool normalized, std::span<ExpertChoice> chosen);

// The choices as rows: those of expert 0, then of expert 1, and so on, each in the tokens' order.
struct ExpertGroups {
  std::span<uint32_t> counts;  // Of each expert's rows.
  std::span<uint32_t> starts;  // Each expert's first row.
  std::span<uint32_t> tokens;  // The token of each row.
};

// Takes k choices for each token. It fills the groups, and sets each choice's row.
void GroupByExpert(std::span<ExpertChoice> choices, size_t k, const ExpertGroups& groups);

}  // namespace gs::cpu
