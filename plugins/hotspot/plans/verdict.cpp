#include "plans/verdict.hpp"

#include <fmt/format.h>

#include <cmath>

namespace gs::hotspot {
namespace {

// Experts take only a part of a forward pass, so a smaller gain is lost in the noise.
constexpr double kLeastWorthwhileGain = 0.03;

bool IsLargeEnough(const Imbalances& change) { return change.gain() >= kLeastWorthwhileGain; }

bool IsReal(const Imbalances& change, double error) {
  return change.before - change.after > kConvincingDeviations * error;
}

gs_plan_verdict KindOfGain(const Imbalances& change, double error) {
  if (!IsLargeEnough(change)) return GS_VERDICT_SMALL_GAIN;
  return IsReal(change, error) ? GS_VERDICT_WORTHWHILE : GS_VERDICT_CHANCE;
}

// Rounded towards zero, so that a gain just below the rule never reads as meeting it.
std::string GainInWords(const Imbalances& change) {
  const double percent = std::floor(std::abs(change.gain()) * 1000) / 10;
  return fmt::format("{:.1f}% {}", percent, change.gain() < 0 && percent > 0 ? "more" : "less");
}

std::string WithRule(gs_plan_verdict kind, const std::string& finding) {
  return fmt::format(
      "the busiest rank gets {}{} (the rule is at least {:.0f}% less, beyond chance).", finding,
      kind == GS_VERDICT_CHANCE ? ", which chance could explain" : "", kLeastWorthwhileGain * 100);
}

Verdict OnRebalancing(gs_plan_verdict kind, const std::string& finding) {
  return {kind, fmt::format("Rebalancing is {}worth it: {}",
                            kind == GS_VERDICT_WORTHWHILE ? "" : "not ", WithRule(kind, finding))};
}

}  // namespace

Verdict JudgeNoise(double imbalance) {
  return {GS_VERDICT_CHANCE, fmt::format("Rebalancing is not worth it: chance alone makes an "
                                         "imbalance of {:.3f} in counts of this size.",
                                         imbalance)};
}

Verdict JudgeBySeen(const Imbalances& seen, const Chance& chance) {
  const std::string finding = GainInWords(seen) + " load";
  if (!IsLargeEnough(seen)) return OnRebalancing(GS_VERDICT_SMALL_GAIN, finding);
  const Imbalances expected{seen.before, chance.OnNextSample(seen.after)};
  if (!IsReal(expected, chance.error)) return OnRebalancing(GS_VERDICT_CHANCE, finding);
  if (IsLargeEnough(expected)) return OnRebalancing(GS_VERDICT_WORTHWHILE, finding);
  return OnRebalancing(GS_VERDICT_SMALL_GAIN,
                       fmt::format("{}, but expect {} on another sample of this size", finding,
                                   GainInWords(expected)));
}

Verdict JudgeByHeldOut(const Imbalances& seen, const Imbalances& held_out, double error) {
  return OnRebalancing(IsLargeEnough(seen) ? KindOfGain(held_out, error) : GS_VERDICT_SMALL_GAIN,
                       fmt::format("{} load, {} {} on load that was held back", GainInWords(seen),
                                   IsLargeEnough(held_out) == IsLargeEnough(seen) ? "and" : "but",
                                   GainInWords(held_out)));
}

Verdict JudgeOutcome(const Imbalances& recorded, double error) {
  const gs_plan_verdict kind = KindOfGain(recorded, error);
  return {kind, fmt::format("The change {}: {}",
                            kind == GS_VERDICT_WORTHWHILE ? "worked" : "shows no gain worth having",
                            WithRule(kind, GainInWords(recorded) + " load"))};
}

}  // namespace gs::hotspot
