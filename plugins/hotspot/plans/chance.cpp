#include "plans/chance.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <set>

#include "plans/layer_loads.hpp"

namespace gs::hotspot {
namespace {

// The highest of some normal values is above their mean by an amount that varies by about this many
// deviations, whether they are two or hundreds.
constexpr double kPeakDeviation = 0.5;

// Of so many standard normal values.
double ExpectedHighest(size_t count) {
  constexpr double kStep = 0.05;
  constexpr int kSteps = 160;
  double highest = -kStep * kSteps;
  for (int step = -kSteps; step < kSteps; ++step) {
    const double below = std::erfc(-(step + 0.5) * kStep / std::numbers::sqrt2) / 2;
    highest += (1 - std::pow(below, static_cast<double>(count))) * kStep;
  }
  return std::max(highest, 0.0);
}

double TotalOf(std::span<const double> values) { return std::reduce(values.begin(), values.end()); }

// Calls visit(weight, load) for each load that counts in the layer. False if none does.
bool ForEachCounted(const Loads& loads, size_t layer, const auto& visit) {
  const std::vector<double> weights = LayerLoads(loads, layer).weights();
  for (size_t load = 0; load < weights.size(); ++load) {
    if (weights[load] > 0) visit(weights[load], loads.Row(load, layer));
  }
  return std::ranges::max(weights) > 0;
}

std::vector<double> RelativeRankLoads(const SlotParts& parts, std::span<const double> load) {
  std::vector<double> ranks = parts.RankLoads(load);
  const double mean = TotalOf(ranks) / static_cast<double>(ranks.size());
  for (double& rank : ranks) rank /= mean;
  return ranks;
}

// What one token adds to a value, or 0 if the values are not counts. It is above 1 where several
// ranks have each counted the same tokens, which only many different values can show.
double UnitOfCounts(const Loads& loads) {
  constexpr size_t kConvincingValues = 16;
  constexpr double kLargestWhole = 0x1p53;
  if (!loads.may_be_counts) return 0;
  uint64_t unit = 0;
  std::set<double> different;
  for (const double value : loads.values) {
    if (value != std::floor(value) || value > kLargestWhole) return 0;
    if (unit != 1) unit = std::gcd(unit, static_cast<uint64_t>(value));
    if (different.size() < kConvincingValues) different.insert(value);
  }
  return different.size() < kConvincingValues ? 1 : static_cast<double>(unit);
}

}  // namespace

Chance Chance::Of(const Loads& loads, size_t ranks) {
  Chance chance;
  const double unit = UnitOfCounts(loads);
  if (ranks == 1 || unit == 0) return chance;

  const double highest = ExpectedHighest(ranks);
  const double skew = std::max(highest * highest - 1, 0.0) / 6;  // Small counts have a long tail.
  double layers = 0;
  double variances = 0;
  for (size_t layer = 0; layer < loads.layers; ++layer) {
    double variance_of_sum = 0;
    const auto add = [&](double weight, std::span<const double> load) {
      const double variance = unit * static_cast<double>(ranks) / TotalOf(load);  // Of a rank.
      chance.excess += weight * (highest * std::sqrt(variance) + skew * variance);
      variance_of_sum += weight * weight * variance;
    };
    if (ForEachCounted(loads, layer, add)) ++layers;
    chance.excess_of_sum += highest * std::sqrt(variance_of_sum) + skew * variance_of_sum;
    variances += variance_of_sum;
  }
  return {chance.excess / layers, chance.excess_of_sum / layers,
          kPeakDeviation * std::sqrt(variances) / layers};
}

bool Chance::Explains(double imbalance) const {
  const double margin = kConvincingDeviations * error;
  return margin < excess / 4 && imbalance < 1 + excess + margin;
}

// The plan has cancelled the noise of the sum, which is its own error now. The next sample brings
// that noise again, so it counts twice; and the noise around the sum was never within the plan's
// reach.
double Chance::OnNextSample(double fitted_imbalance) const {
  const double fitted = fitted_imbalance - 1;
  const double of_sum = excess_of_sum * excess_of_sum;
  return 1 + std::sqrt(std::max(fitted * fitted, excess * excess - of_sum) + 2 * of_sum);
}

double ErrorOfGain(const Loads& earlier, const Loads& later, const Placement& plan,
                   Dispatch dispatch) {
  if (plan.ranks == 1) return 0;
  double layers = 0;
  double variances = 0;
  for (size_t layer = 0; layer < later.layers; ++layer) {
    const SlotParts parts(plan.Layer(layer), plan.ranks, dispatch);
    std::vector<double> promised(plan.ranks, 1);
    ForEachCounted(earlier, layer, [&](double weight, std::span<const double> load) {
      for (size_t rank = 0; const double got : RelativeRankLoads(parts, load)) {
        promised[rank++] += weight * (got - 1);
      }
    });
    const auto add = [&](double weight, std::span<const double> load) {
      for (size_t rank = 0; const double got : RelativeRankLoads(parts, load)) {
        const double surprise = weight * (got - promised[rank++]);
        variances += surprise * surprise / static_cast<double>(plan.ranks - 1);
      }
    };
    if (ForEachCounted(later, layer, add)) ++layers;
  }
  const double error = kPeakDeviation * std::sqrt(variances) / layers;
  return std::numbers::sqrt2 * std::max(error, Chance::Of(later, plan.ranks).error);
}

}  // namespace gs::hotspot
