// Draws one of many logits by their softmax, in a few vector passes and with no sorting.
#pragma once

#include <random>
#include <span>
#include <vector>

namespace gs::text {

struct Odds {
  double temperature = 1;  // Above zero.
  double top_p = 1;
  double min_p = 0;
};

// It only holds memory, so all the sequences of a thread can share one.
class Lottery {
 public:
  // Returns an index. Some logit is finite, and the others are finite or minus infinity.
  size_t Draw(std::span<const float> logits, const Odds& odds, std::mt19937_64& random);

 private:
  void Weigh(std::span<const float> logits, double temperature);
  double KeepAbove(float floor);
  size_t Locate(double mass) const;

  std::vector<float> weights_;  // The largest is 1. In whole blocks.
  std::vector<float> block_sums_;
};

}  // namespace gs::text
