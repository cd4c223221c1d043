#include "policies/risk.hpp"

#include <utility>

namespace gs::hotspot {
namespace {

// A closer fit than this deviation is lost in any real load.
constexpr double kLeastBlur = 3e-4;

}  // namespace

Risk::Risk(Layout layout, const Aim& aim)
    : layout_(std::move(layout)),
      aim_(aim),
      seen_{.weight = static_cast<float>(aim.seen_weight)},
      later_{.weight = 1 - seen_.weight},
      terms_(layout_.layer().ranks) {
  Focus(0);
}

void Risk::Focus(double blur) {
  layout_.Recount();
  const size_t ranks = terms_.size();
  std::vector<float> means(ranks);
  std::vector<float> seen(ranks);
  std::vector<float> later(ranks);
  for (size_t rank = 0; rank < ranks; ++rank) {
    const Moments& load = layout_.LoadOn(rank);
    means[rank] = load.mean;
    seen[rank] = layout_.forecast().SeenVariance(load);
    later[rank] = layout_.forecast().LaterVariance(load);
  }
  peak_ = later_.weight * later_.Focus(means, later, aim_.floor, blur);
  if (seen_.weight > 0) peak_ += seen_.weight * seen_.Focus(means, seen, aim_.floor, blur);
  cost_ = peak_ + aim_.move_price * static_cast<double>(layout_.moves());
  for (size_t rank = 0; rank < ranks; ++rank) terms_[rank] = Term(layout_.LoadOn(rank));
  work_ += 8 * ranks;
}

void Risk::Apply(const Change& change) {
  layout_.Apply(change);
  for (const size_t rank : layout_.touched()) terms_[rank] = Term(layout_.LoadOn(rank));
  work_ += layout_.touched().size();
}

float Risk::RiseByTrying(const Change& change) {
  const Change undo = layout_.Apply(change);
  float rise = 0;
  for (const size_t rank : layout_.touched()) rise += Term(layout_.LoadOn(rank)) - On(rank);
  work_ += 2 + layout_.touched().size();
  layout_.Apply(undo);
  return rise;
}

double Risk::Outlook::Focus(std::span<const float> means, std::span<const float> variances,
                            double floor, double share) {
  blur = static_cast<float>(kLeastBlur * kLeastBlur);
  const double peak = Settle(means, variances);
  const double deviation = share * (peak - floor);
  if (deviation > kLeastBlur) {
    blur = static_cast<float>(deviation * deviation);
    Settle(means, variances);
  }
  return peak;
}

// The chance that a rank passes the level is the slope of its excess. Their sum is convex in the
// level, so Newton's method climbs to where it is 1 without overshooting.
double Risk::Outlook::Settle(std::span<const float> means, std::span<const float> variances) {
  constexpr int kMostRounds = 12;
  std::vector<float> steepness(means.size());
  level = -INFINITY;
  for (size_t rank = 0; rank < means.size(); ++rank) {
    const float tail = kTail * std::sqrt(std::max(variances[rank], 0.0F) + blur);
    steepness[rank] = 1 / tail;
    level = std::max(level, means[rank] - (kKnee - 1) * tail);
  }
  constexpr float kScale = 4 * kAtLevel / kTail;
  for (int round = 0; round < kMostRounds; ++round) {
    float passing = 0;
    float slope = 0;
    for (size_t rank = 0; rank < means.size(); ++rank) {
      const float reach = std::max(1 + (means[rank] - level) * steepness[rank], 0.0F);
      passing += kScale * reach * reach * reach;
      slope += 3 * kScale * reach * reach * steepness[rank];
    }
    if (passing < 1.01F) break;
    level += (passing - 1) / slope;
  }
  double peak = level;
  for (size_t rank = 0; rank < means.size(); ++rank) peak += Excess(means[rank], variances[rank]);
  return peak;
}

void BestLayout::Offer(const Risk& risk) {
  // Floats that are added in another order differ by about this much.
  constexpr double kRounding = 1e-6;
  if (risk.layout().moves() > risk.aim().max_moves || risk.cost() > cost - kRounding) return;
  experts = risk.layout().experts();
  cost = risk.cost();
}

}  // namespace gs::hotspot
