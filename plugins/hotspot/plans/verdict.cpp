#include "plans/verdict.hpp"

#include <fmt/format.h>

#include <cmath>

namespace gs::hotspot {
namespace {

// Experts take only a part of a forward pass, so a smaller gain is lost in the noise.
constexpr double kLeastWorthwhileGain = 0.03;

bool IsLargeEnough(ImbalanceChange change) { return change.gain() >= kLeastWorthwhileGain; }

// Rounded towards zero, so that a gain just below the rule never reads as meeting it.
std::string GainInWords(ImbalanceChange change) {
  const double percent = std::floor(std::abs(change.gain()) * 1000) / 10;
  return fmt::format("{:.1f}% {}", percent, change.gain() < 0 && percent > 0 ? "more" : "less");
}

}  // namespace

Verdict Judge(ImbalanceChange planned, std::optional<ImbalanceChange> held_out) {
  const bool worthwhile = IsLargeEnough(planned) && IsLargeEnough(held_out.value_or(planned));
  std::string text = fmt::format("Rebalancing is {}worth it: the busiest rank gets {} load",
                                 worthwhile ? "" : "not ", GainInWords(planned));
  if (held_out) {
    text += fmt::format(", {} {} on load that was held back",
                        IsLargeEnough(*held_out) == IsLargeEnough(planned) ? "and" : "but",
                        GainInWords(*held_out));
  }
  text += fmt::format(" (the rule is at least {:.0f}% less{}).", kLeastWorthwhileGain * 100,
                      held_out ? " on both" : "");
  return {worthwhile, std::move(text)};
}

}  // namespace gs::hotspot
