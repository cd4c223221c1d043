// Top-k by insertion.
#include "moe/routing.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <cmath>
#include <limits>

namespace gs::cpu {
namespace {

constexpr float kBestRank = std::numeric_limits<float>::infinity();

// The best of what it is offered, with each one's rank in place of its weight.
class Leaders {
 public:
  Leaders(std::span<gs_expert_choice> places, bool first_wins_ties)
      : places_(places), first_wins_ties_(first_wins_ties) {}

  void Offer(size_t index, float rank) {
    if (std::isnan(rank)) rank = kBestRank;
    const auto beats = [&](const gs_expert_choice& other) {
      return first_wins_ties_ ? rank > other.weight : rank >= other.weight;
    };
    if (filled_ == places_.size() && !beats(places_.back())) return;
    filled_ = std::min(filled_ + 1, places_.size());
    size_t place = filled_ - 1;
    for (; place > 0 && beats(places_[place - 1]); --place) places_[place] = places_[place - 1];
    places_[place] = {.expert = static_cast<uint32_t>(index), .weight = rank};
  }

 private:
  std::span<gs_expert_choice> places_;
  bool first_wins_ties_;
  size_t filled_ = 0;
};

// Both return what the weights are to be divided by.
float ChooseBySoftmax(const ops::Router& router, std::span<const float> logits,
                      std::span<gs_expert_choice> chosen) {
  Leaders leaders(chosen, router.ties_to_lower_index);
  for (size_t expert = 0; expert < logits.size(); ++expert) leaders.Offer(expert, logits[expert]);
  const float largest = chosen.front().weight;
  float sum = 0;
  for (gs_expert_choice& choice : chosen) {
    choice.weight = std::exp(choice.weight - largest);
    sum += choice.weight;
  }
  if (router.normalizes) return sum;
  sum = 0;
  for (const float logit : logits) sum += std::exp(logit - largest);
  return sum;
}

using GroupSet = std::bitset<ops::Router::kMaxGroups>;

template <typename RankOf>
GroupSet BestGroups(const ops::Router& router, size_t group_size, const RankOf& rank_of) {
  if (router.kept_groups == router.groups) return GroupSet().set();
  std::array<gs_expert_choice, ops::Router::kMaxGroups> storage{};
  const std::span best(storage.data(), router.kept_groups);
  Leaders groups(best, router.ties_to_lower_index);
  for (size_t group = 0; group < router.groups; ++group) {
    std::array<gs_expert_choice, 2> pair{};
    Leaders members(pair, true);
    for (size_t i = 0; i < group_size; ++i) members.Offer(i, rank_of(group * group_size + i));
    groups.Offer(group, pair[0].weight + pair[1].weight);
  }
  GroupSet kept;
  for (const gs_expert_choice& group : best) kept.set(group.expert);
  return kept;
}

float ChooseBySigmoid(const ops::Router& router, std::span<const float> logits,
                      const float* choice_bias, std::span<gs_expert_choice> chosen) {
  const auto score_of = [&](size_t expert) { return 1 / (1 + std::exp(-logits[expert])); };
  const auto rank_of = [&](size_t expert) {
    return score_of(expert) + (choice_bias != nullptr ? choice_bias[expert] : 0);
  };
  const size_t group_size = logits.size() / router.groups;
  const GroupSet kept = BestGroups(router, group_size, rank_of);
  Leaders leaders(chosen, router.ties_to_lower_index);
  for (size_t expert = 0; expert < logits.size(); ++expert) {
    if (kept[expert / group_size]) leaders.Offer(expert, rank_of(expert));
  }
  float sum = 0;
  for (gs_expert_choice& choice : chosen) {
    choice.weight = score_of(choice.expert);
    sum += choice.weight;
  }
  return router.normalizes ? sum + ops::Router::kLeastSum : 1;
}

}  // namespace

void ChooseExperts(const ops::Router& router, std::span<const float> logits,
                   const float* choice_bias, std::span<gs_expert_choice> chosen) {
  const float sum = router.score == ops::Router::Score::kSoftmax
                        ? ChooseBySoftmax(router, logits, chosen)
                        : ChooseBySigmoid(router, logits, choice_bias, chosen);
  for (gs_expert_choice& choice : chosen) choice.weight = choice.weight / sum * router.scale;
}

}  // namespace gs::cpu
