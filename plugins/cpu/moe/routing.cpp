// Top-k by insertion, and grouping by a counting sort.
#include "moe/routing.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace gs::cpu {
namespace {

// Leaves the logit in each choice's weight. NaN ranks as infinity, so that it is never passed over.
void KeepLargestLogits(std::span<const float> logits, std::span<ExpertChoice> chosen) {
  for (size_t expert = 0; expert < logits.size(); ++expert) {
    const float logit =
        std::isnan(logits[expert]) ? std::numeric_limits<float>::infinity() : logits[expert];
    if (expert >= chosen.size() && logit < chosen.back().weight) continue;
    size_t place = std::min(expert, chosen.size() - 1);
    for (; place > 0 && chosen[place - 1].weight <= logit; --place) {
      chosen[place] = chosen[place - 1];
    }
    chosen[place] = {.expert = static_cast<uint32_t>(expert), .weight = logit};
  }
}

}  // namespace

void ChooseExperts(std::span<const float> logits, bool normalized, std::span<ExpertChoice> chosen) {
  KeepLargestLogits(logits, chosen);
  const float largest = chosen.front().weight;
  float sum = 0;
  for (ExpertChoice& choice : chosen) {
    choice.weight = std::exp(choice.weight - largest);
    sum += choice.weight;
  }
  if (!normalized) {
    sum = 0;
    for (const float logit : logits) sum += std::exp(logit - largest);
  }
  for (ExpertChoice& choice : chosen) choice.weight /= sum;
}

void GroupByExpert(std::span<ExpertChoice> choices, size_t k, const ExpertGroups& groups) {
  std::ranges::fill(groups.counts, 0);
  for (const ExpertChoice& choice : choices) ++groups.counts[choice.expert];
  // Each group fills from its end, which leaves its start behind.
  std::inclusive_scan(groups.counts.begin(), groups.counts.end(), groups.starts.begin());
  for (size_t i = choices.size(); i-- > 0;) {
    choices[i].row = --groups.starts[choices[i].expert];
    groups.tokens[choices[i].row] = static_cast<uint32_t>(i / k);
  }
}

}  // namespace gs::cpu
