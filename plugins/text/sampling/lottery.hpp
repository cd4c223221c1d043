// Draws one of many logits by their softmax, in a few vector passes and with no sorting.
#pragma once

#include <optional>
#include <random>
#include <span>
#include <vector>

namespace gs::text {

struct Odds {
  double temperature = 1;  // Above zero.
  double top_p = 1;
  double min_p = 0;
};

// The likeliest few of a row, the likeliest first, and the logarithm of its softmax's divisor.
struct Head {
  std::span<const int32_t> ids;
  std::span<const float> logits;
  float log_sum;
};

// It only holds memory, so all the sequences of a thread can share one.
class Lottery {
 public:
  // Returns an index. Some logit is finite, and the others are finite or minus infinity.
  size_t Draw(std::span<const float> logits, const Odds& odds, std::mt19937_64& random);

  // The same odds, at a temperature of up to 1. Most draws fall on the head, and read no more.
  size_t Draw(std::span<const float> logits, const Head& head, const Odds& odds,
              std::mt19937_64& random);

 private:
  std::optional<size_t> SettleInRow(std::span<const float> logits, const Head& head,
                                    const Odds& odds, size_t place, double beyond);
  void Weigh(std::span<const float> logits, double temperature);
  double KeepAbove(float floor);
  size_t Locate(double mass) const;

  std::vector<float> weights_;  // The largest is 1. In whole blocks.
  std::vector<float> block_sums_;
  std::vector<double> mass_before_;  // Each of a head, and its end.
};

}  // namespace gs::text
