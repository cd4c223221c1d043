#include "weights/grid_search.hpp"

#include <algorithm>
#include <limits>

#include "gearshift/cpp/error.hpp"

namespace gs::checkpoint {
namespace {

constexpr float kLargestWeight = 65504;  // Scales are float16.

[[gnu::always_inline]] inline float Ratio(float above, float below) {
  return below != 0 ? above / below : 0;
}

[[gnu::always_inline]] inline float NearestLevel(float exact, float lowest, float highest) {
  constexpr float kLeavesNoFraction = 0x1.8p23F;
  exact = exact > lowest ? exact : lowest;
  exact = exact < highest ? exact : highest;
  return exact + kLeavesNoFraction - kLeavesNoFraction;
}

[[gnu::always_inline]] inline LevelSums SumLevels(std::span<const Lanes> weights,
                                                  const Grids& grids, float lowest, float highest) {
  Lanes inverse{};
  for (size_t i = 0; i < kLanes; ++i) inverse[i] = Ratio(1, grids.step[i]);
  const Lanes offset = grids.offset;
  Lanes levels{};
  Lanes squares{};
  Lanes products{};
  for (const Lanes& weight : weights) {
#pragma omp simd
    for (size_t i = 0; i < kLanes; ++i) {
      const float level = NearestLevel((weight[i] + offset[i]) * inverse[i], lowest, highest);
      levels[i] += level;
      squares[i] += level * level;
      products[i] += level * weight[i];
    }
  }
  return {levels, squares, products};
}

#if defined(__x86_64__)
[[gnu::target("avx2")]] LevelSums SumLevelsWithAvx2(std::span<const Lanes> weights,
                                                    const Grids& grids, float lowest,
                                                    float highest) {
  return SumLevels(weights, grids, lowest, highest);
}
#endif

Lanes Infinities() {
  Lanes lanes{};
  lanes.fill(std::numeric_limits<float>::infinity());
  return lanes;
}

}  // namespace

RunBatch::RunBatch(std::span<const float> values, size_t run, int lowest, int highest)
    : run_(run), lowest_(static_cast<float>(lowest)), highest_(static_cast<float>(highest)) {
  for (size_t lane = 0; lane < values.size() / run; ++lane) {
    for (size_t at = 0; at < run; ++at) weights_[at][lane] = values[lane * run + at];
  }
  for (const Lanes& weight : std::span(weights_).first(run)) {
#pragma omp simd
    for (size_t i = 0; i < kLanes; ++i) {
      least_[i] = weight[i] < least_[i] ? weight[i] : least_[i];
      most_[i] = weight[i] > most_[i] ? weight[i] : most_[i];
      sum_[i] += weight[i];
      squares_[i] += weight[i] * weight[i];
    }
  }
  Require(std::ranges::all_of(squares_,
                              [](float sum) { return sum < kLargestWeight * kLargestWeight; }),
          "it holds a weight that is huge or not a number, so it cannot be quantised");
}

// The largest weight goes to the longer side of zero, a little beyond or short of the last level.
// Least squares then find the step that suits the levels which that gave.
Grids RunBatch::FitSteps(int trials) const {
  Grids best;
  Lanes errors = Infinities();
  const float spacing = lowest_ * 0.2F / static_cast<float>(trials);
  for (int trial = 0; trial < trials; ++trial) {
    const int from_middle = trial - trials * 2 / 3;
    const float reach = lowest_ + spacing * static_cast<float>(from_middle);
    Grids tried;
    for (size_t i = 0; i < kLanes; ++i) {
      tried.step[i] = (most_[i] > -least_[i] ? most_[i] : least_[i]) / reach;
    }
    const LevelSums sums = Measure(tried);
    for (size_t i = 0; i < kLanes; ++i) tried.step[i] = Ratio(sums.products[i], sums.squares[i]);
    KeepBetter(sums, tried, best, errors);
  }
  return best;
}

// Each trial lets the least and the largest weight lie some way outside or inside the grid's ends.
Grids RunBatch::FitStepsAndOffsets(int trials) const {
  Grids best;
  Lanes errors = Infinities();
  const auto count = static_cast<float>(run_);
  const auto refit = [&](Grids tried) {
    const LevelSums sums = Measure(tried);
    for (size_t i = 0; i < kLanes; ++i) {
      const float step = Ratio(count * sums.products[i] - sums.levels[i] * sum_[i],
                               count * sums.squares[i] - sums.levels[i] * sums.levels[i]);
      const float offset = (step * sums.levels[i] - sum_[i]) / count;
      const float step_from_zero = Ratio(sums.products[i], sums.squares[i]);
      tried.step[i] = offset > 0 ? step : step_from_zero;
      tried.offset[i] = offset > 0 ? offset : 0;
    }
    KeepBetter(sums, tried, best, errors);
  };
  const auto margin = [&](int trial) {
    return -0.45F + 1.1F * (static_cast<float>(trial) + 0.5F) / static_cast<float>(trials);
  };
  for (int low = 0; low < trials; ++low) {
    for (int high = 0; high < trials; ++high) {
      Grids tried;
      for (size_t i = 0; i < kLanes; ++i) {
        tried.step[i] = (most_[i] - least_[i]) / (highest_ + margin(low) + margin(high));
        tried.offset[i] = -least_[i] - margin(low) * tried.step[i];
      }
      refit(tried);
    }
  }
  refit(best);
  return best;
}

Lanes RunBatch::Errors(const Grids& grids) const { return ErrorsWith(Measure(grids), grids); }

void RunBatch::Round(const Grids& grids, int zero, uint8_t* codes) const {
  Lanes inverse{};
  for (size_t i = 0; i < kLanes; ++i) inverse[i] = Ratio(1, grids.step[i]);
  const size_t run = run_;
  for (size_t at = 0; at < run; ++at) {
    std::array<int32_t, kLanes> levels{};
#pragma omp simd
    for (size_t i = 0; i < kLanes; ++i) {
      const float exact = (weights_[at][i] + grids.offset[i]) * inverse[i];
      levels[i] = static_cast<int32_t>(NearestLevel(exact, lowest_, highest_)) + zero;
    }
    for (size_t i = 0; i < kLanes; ++i) codes[i * run + at] = static_cast<uint8_t>(levels[i]);
  }
}

LevelSums RunBatch::Measure(const Grids& grids) const {
  const std::span weights = std::span(weights_).first(run_);
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return SumLevelsWithAvx2(weights, grids, lowest_, highest_);
#endif
  return SumLevels(weights, grids, lowest_, highest_);
}

Lanes RunBatch::ErrorsWith(const LevelSums& sums, const Grids& grids) const {
  Lanes errors{};
  const auto count = static_cast<float>(run_);
  for (size_t i = 0; i < kLanes; ++i) {
    const float step = grids.step[i];
    const float offset = grids.offset[i];
    errors[i] = squares_[i] + step * (step * sums.squares[i] - 2 * sums.products[i]) +
                offset * (count * offset + 2 * (sum_[i] - step * sums.levels[i]));
  }
  return errors;
}

void RunBatch::KeepBetter(const LevelSums& sums, const Grids& tried, Grids& best,
                          Lanes& errors) const {
  const Lanes found = ErrorsWith(sums, tried);
#pragma omp simd
  for (size_t i = 0; i < kLanes; ++i) {
    const bool is_better = found[i] < errors[i];
    best.step[i] = is_better ? tried.step[i] : best.step[i];
    best.offset[i] = is_better ? tried.offset[i] : best.offset[i];
    errors[i] = is_better ? found[i] : errors[i];
  }
}

}  // namespace gs::checkpoint
