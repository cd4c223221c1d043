// Finds, for short runs of weights, the evenly spaced values that they are best rounded to.
//
// Sixteen runs are searched side by side, one in each lane, so that every loop is a vector's work.
// No lane depends on another, and so the result is the same on every processor.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace gs::checkpoint {

inline constexpr size_t kLanes = 16;
inline constexpr size_t kLongestRun = 32;
using Lanes = std::array<float, kLanes>;

// A weight becomes step * level - offset.
struct Grids {
  Lanes step{};
  Lanes offset{};
};

// What rounding to a grid gave.
struct LevelSums {
  Lanes levels;
  Lanes squares;   // Of the levels.
  Lanes products;  // Of level and weight.
};

class RunBatch {
 public:
  // Lanes that the values do not reach hold zeros. Levels go from lowest to highest.
  RunBatch(std::span<const float> values, size_t run, int lowest, int highest);

  // For levels around zero, with no offsets. Each further trial brings less.
  Grids FitSteps(int trials) const;
  // For levels from zero up.
  Grids FitStepsAndOffsets(int trials) const;

  // The sums of the squared errors of rounding to these grids.
  Lanes Errors(const Grids& grids) const;

  // Writes level + zero for each weight, run after run.
  void Round(const Grids& grids, int zero, uint8_t* codes) const;

 private:
  LevelSums Measure(const Grids& grids) const;
  Lanes ErrorsWith(const LevelSums& sums, const Grids& grids) const;
  void KeepBetter(const LevelSums& sums, const Grids& tried, Grids& best, Lanes& errors) const;

  size_t run_;
  float lowest_;
  float highest_;
  std::array<Lanes, kLongestRun> weights_{};
  Lanes least_{};  // At most 0.
  Lanes most_{};   // At least 0.
  Lanes sum_{};
  Lanes squares_{};
};

}  // namespace gs::checkpoint
