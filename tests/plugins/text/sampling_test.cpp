#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sampling/sampler.hpp"
#include "sampling/stop_filter.hpp"

namespace gs::text {
namespace {

std::vector<float> RandomLogits(size_t count, uint32_t seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(0, 2);
  std::vector<float> logits(count);
  for (float& logit : logits) logit = normal(random);
  return logits;
}

std::vector<Token> LikeliestFirst(const std::vector<float>& logits) {
  std::vector<Token> ids(logits.size());
  std::iota(ids.begin(), ids.end(), 0);
  std::ranges::sort(ids, {}, [&](Token id) { return std::pair(-logits[id], id); });
  return ids;
}

// As transformers does it, by sorting.
std::vector<double> ChancesOf(const std::vector<float>& logits, const SamplingOptions& options) {
  std::vector<Token> ids = LikeliestFirst(logits);
  if (options.top_k > 0) ids.resize(options.top_k);
  const auto weight = [&](Token id) {
    return std::exp((logits[id] - logits[ids[0]]) / options.temperature);
  };
  double total = 0;
  for (const Token id : ids) total += weight(id);
  std::vector<double> chances(logits.size());
  double kept = 0;
  for (const Token id : ids) {
    if (kept >= options.top_p * total || weight(id) < options.min_p) break;
    kept += chances[id] = weight(id);
  }
  for (double& chance : chances) chance /= kept;
  return chances;
}

TEST(Sampler, DrawsWithTheChancesOfASortedReference) {
  constexpr int kDraws = 4000;
  std::vector<float> logits = RandomLogits(131, 1);
  logits[130] = 4;
  logits[7] = -INFINITY;
  Lottery lottery;
  for (const SamplingOptions& options :
       {SamplingOptions{.temperature = 1}, SamplingOptions{.temperature = 0.6, .top_k = 5},
        SamplingOptions{.temperature = 1.5, .top_p = 0.4},
        SamplingOptions{.temperature = 1, .min_p = 0.1},
        SamplingOptions{.temperature = 2, .top_k = 40, .top_p = 0.9, .min_p = 0.3}}) {
    Sampler sampler(options, {});
    std::vector<double> counts(logits.size());
    for (int i = 0; i < kDraws; ++i) ++counts.at(sampler.ChooseInRow(logits, lottery));
    const std::vector<double> chances = ChancesOf(logits, options);
    for (size_t id = 0; id < logits.size(); ++id) {
      const double expected = kDraws * chances[id];
      EXPECT_NEAR(counts[id], expected, expected > 0 ? 4 * std::sqrt(expected) + 2 : 0) << id;
    }
  }
}

TEST(Sampler, DrawsThatStartAtTheHeadHaveTheSameChances) {
  constexpr int kDraws = 6000;
  std::vector<float> logits = RandomLogits(70, 2);
  for (float& logit : logits) logit /= 2;  // So that the tail holds much.
  std::vector<Token> ids = LikeliestFirst(logits);
  ids.resize(6);
  std::vector<float> top(ids.size());
  std::ranges::transform(ids, top.begin(), [&](Token id) { return logits[id]; });
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit);
  const Head head{ids, top, static_cast<float>(std::log(sum))};
  Lottery lottery;
  for (const SamplingOptions& options :
       {SamplingOptions{.temperature = 1}, SamplingOptions{.temperature = 0.5},
        SamplingOptions{.temperature = 1, .top_p = 0.8},
        SamplingOptions{.temperature = 0.4, .top_p = 0.6},
        SamplingOptions{.temperature = 0.7, .top_p = 0},
        SamplingOptions{.temperature = 0.8, .min_p = 0.1},
        SamplingOptions{.temperature = 1, .min_p = 0.7}}) {
    Sampler sampler(options, {});
    ASSERT_TRUE(sampler.DrawsFromWholeRow());
    std::vector<double> counts(logits.size());
    for (int i = 0; i < kDraws; ++i) ++counts.at(sampler.Draw(logits, head, lottery));
    SamplingOptions reference = options;
    reference.top_p = std::max(options.top_p, 1e-9);  // The likeliest always stays.
    const std::vector<double> chances = ChancesOf(logits, reference);
    for (size_t id = 0; id < logits.size(); ++id) {
      const double expected = kDraws * chances[id];
      EXPECT_NEAR(counts[id], expected, expected > 0 ? 4 * std::sqrt(expected) + 2 : 0) << id;
    }
  }
}

TEST(Sampler, CandidatesAndWholeRowsGiveTheSameTokens) {
  Lottery lottery;
  for (uint32_t seed = 0; seed < 60; ++seed) {
    std::vector<float> logits = RandomLogits(300, seed);
    for (float& logit : logits) logit = std::round(logit * 2);  // With many ties.
    std::vector<Token> ids = LikeliestFirst(logits);
    ids.resize(20);
    std::vector<float> top(ids.size());
    std::ranges::transform(ids, top.begin(), [&](Token id) { return logits[id]; });
    const SamplingOptions options{.temperature = 0.5 * (seed % 4),
                                  .top_k = 1 + seed % 20,
                                  .top_p = seed % 3 == 0 ? 0.8 : 1,
                                  .seed = seed};
    Sampler among(options, {});
    Sampler whole(options, {});
    ASSERT_TRUE(among.CanChooseAmong(20));
    for (int i = 0; i < 10; ++i) {
      ASSERT_EQ(among.ChooseAmong(ids, top, lottery), whole.ChooseInRow(logits, lottery));
    }
  }
  EXPECT_FALSE(Sampler({.temperature = 1, .top_k = 21}, {}).CanChooseAmong(20));
  EXPECT_FALSE(Sampler({.temperature = 1, .top_p = 0.1}, {}).CanChooseAmong(20));
  EXPECT_FALSE(Sampler({.presence_penalty = 1}, {}).CanChooseAmong(20));
}

TEST(Sampler, OnlyTheRepetitionPenaltyCountsThePrompt) {
  Sampler sampler({.repetition_penalty = 2,
                   .presence_penalty = 0.5,
                   .frequency_penalty = 0.25,
                   .logit_bias = {{0, 2}}},
                  std::vector<Token>{0, 1});
  Lottery lottery;
  for (int i = 0; i < 2; ++i) sampler.ChooseInRow(std::vector<float>{0, 0, 1, 0}, lottery);
  std::vector<float> row{4, -4, 4, 4};
  sampler.Adjust(row);
  EXPECT_EQ(row, (std::vector<float>{3, -8, 1, 4}));
}

TEST(StopFilter, ThePiecesJoinToTheTextBeforeTheStop) {
  std::mt19937 random(1);
  const auto word = [&](size_t length) {
    std::string text(length, 'a');
    for (char& letter : text) letter = static_cast<char>('a' + random() % 3);
    return text;
  };
  for (int trial = 0; trial < 1000; ++trial) {
    const std::vector stops{word(2 + random() % 4), word(3)};
    StopFilter filter(stops);
    std::string text;
    std::string shown;
    size_t end = std::string::npos;
    while (text.size() < 20 && end == std::string::npos) {
      const std::string piece = word(random() % 4);
      text += piece;
      shown += filter.Add(piece);
      end = std::min(text.find(stops[0]), text.find(stops[1]));
      ASSERT_EQ(filter.has_stopped(), end != std::string::npos);
      ASSERT_TRUE(filter.has_stopped() || shown.size() + 4 >= text.size()) << "too much is held";
    }
    ASSERT_EQ(shown + filter.Flush(), text.substr(0, end));
  }
}

}  // namespace
}  // namespace gs::text
