// Attention as it is defined, one query at a time, with no key skipped for its mask. It is slow,
// and serves what the core's short cuts would get wrong: operands that hold NaN, infinity or nearly
// that.
#pragma once

#include "attention/core.hpp"
#include "gearshift/ops/attention/standard.hpp"

namespace gs::cpu {

using ScoreStage = ops::Attention::ScoreStage;

class PlainQuery {
 public:
  PlainQuery(const AttentionSizes& sizes, const AttentionRule& rule,
             const AttentionOperands& operands, size_t batch, size_t head, size_t query)
      : sizes_(sizes),
        rule_(rule),
        operands_(operands),
        batch_(batch),
        head_(head),
        query_(query),
        reach_(rule.Reach(operands.sequence(batch), query)) {}

  // One for each key.
  void WriteScores(ScoreStage stage, std::span<float> scores) const;
  void WriteOutput() const;

 private:
  // A key's weight is e^(score - largest) / sum, or else they are all zero.
  struct Softmax {
    float largest;
    float sum;
    bool is_zero;
  };

  float Product(size_t key) const;
  float Capped(size_t key) const;
  float MaskTerm(size_t key) const;
  float Masked(size_t key) const;
  Softmax FindSoftmax() const;
  float Weight(const Softmax& softmax, size_t key) const;

  const AttentionSizes& sizes_;
  const AttentionRule& rule_;
  const AttentionOperands& operands_;
  size_t batch_;
  size_t head_;
  size_t query_;
  Interval reach_;
};

}  // namespace gs::cpu
