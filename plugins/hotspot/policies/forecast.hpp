// What a layer's loads say about later ones: each expert's mean, and how it strays from that.
#pragma once

#include <array>
#include <vector>

#include "gearshift/placement_policy.h"

namespace gs::hotspot {

// The load of an expert, a replica or a rank as a random quantity, in mean rank loads. Those of a
// rank's replicas add up, member by member.
struct Moments {
  static constexpr size_t kFactors = 16;
  using Factors = std::array<float, kFactors>;

  // Its rise with each of the independent causes, such as topics, that move experts together.
  Factors factors{};
  float mean = 0;
  // The variance that it shares with no other expert, in the loads that were seen and in later
  // ones.
  float seen_variance = 0;
  float later_variance = 0;

  Moments& operator+=(const Moments& other) { return *this = Sum(*this, 1, other); }
  friend Moments operator+(const Moments& a, const Moments& b) { return Sum(a, 1, b); }
  friend Moments operator-(const Moments& a, const Moments& b) { return Sum(a, -1, b); }

  Moments Part(float part) const {
    Moments result{factors, mean * part, seen_variance * (part * part),
                   later_variance * (part * part)};
    for (float& factor : result.factors) factor *= part;
    return result;
  }

  // Given that of each cause. Four sums run side by side, so that the compiler may use vectors.
  float FactorVariance(const Factors& causes) const {
    std::array<float, 4> sums{};
#pragma GCC unroll 4
    for (size_t i = 0; i < kFactors; i += 4) {
      for (size_t j = 0; j < 4; ++j) sums[j] += factors[i + j] * factors[i + j] * causes[i + j];
    }
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
  }

 private:
  static Moments Sum(const Moments& a, float sign, const Moments& b) {
    Moments sum;
#pragma GCC unroll 4
    for (size_t i = 0; i < kFactors; ++i) sum.factors[i] = a.factors[i] + sign * b.factors[i];
    sum.mean = a.mean + sign * b.mean;
    sum.seen_variance = a.seen_variance + sign * b.seen_variance;
    sum.later_variance = a.later_variance + sign * b.later_variance;
    return sum;
  }
};

struct Forecast {
  std::vector<Moments> experts;
  // The variance of each cause. Some have not been seen, but are known from other routing.
  Moments::Factors seen_causes{};
  Moments::Factors later_causes{};

  static Forecast From(const gs_layer_problem& problem);

  float SeenVariance(const Moments& load) const {
    return load.FactorVariance(seen_causes) + load.seen_variance;
  }
  float LaterVariance(const Moments& load) const {
    return load.FactorVariance(later_causes) + load.later_variance;
  }
};

}  // namespace gs::hotspot
