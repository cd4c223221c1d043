// Chooses a sequence's next token, in transformers' order: bias, penalties, constraints,
// temperature, top-k, top-p, min-p.
#pragma once

#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "sampling/lottery.hpp"
#include "scheduler/page_pool.hpp"

namespace gs::text {

struct SamplingOptions {
  double temperature = 0;  // 0 takes the likeliest.
  size_t top_k = 0;        // 0 for all.
  double top_p = 1;
  double min_p = 0;
  uint64_t seed = 0;
  float repetition_penalty = 1;
  float presence_penalty = 0;
  float frequency_penalty = 0;
  std::vector<std::pair<Token, float>> logit_bias;
};

class Sampler {
 public:
  Sampler(SamplingOptions options, std::span<const Token> prompt);

  // Whether the likeliest `count` of the model's logits are all that a choice depends on.
  bool CanChooseAmong(size_t count) const;

  // Whether it draws among all of the model's own logits, in which case Draw is the quick way.
  bool DrawsFromWholeRow() const;
  Token Draw(std::span<const float> row, const Head& head, Lottery& lottery) {
    return static_cast<Token>(lottery.Draw(row, head, odds_, random_));
  }

  // The bias and the penalties.
  void Adjust(std::span<float> row) const;

  // Both give the same token. Candidates are in the order of gearshift.TopCandidates. A row has
  // been adjusted, and is minus infinity where a token is ruled out.
  Token ChooseAmong(std::span<const Token> ids, std::span<const float> logits, Lottery& lottery);
  Token ChooseInRow(std::span<const float> row, Lottery& lottery);

 private:
  bool has_penalties() const;
  Token Chosen(Token token);

  SamplingOptions options_;
  Odds odds_;
  std::mt19937_64 random_;
  std::unordered_map<Token, uint32_t> times_chosen_;  // With the prompt's tokens, at 0.
};

}  // namespace gs::text
