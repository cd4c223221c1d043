#include "sampling/sampler.hpp"

#include <algorithm>
#include <cmath>

#include "gearshift/cpp/error.hpp"

namespace gs::text {
namespace {

constexpr double kColdestTemperature = 1e-6;

struct Candidate {
  // The likelier first, and then the lower id.
  bool operator<(const Candidate& other) const {
    return logit != other.logit ? logit > other.logit : id < other.id;
  }

  float logit;
  Token id;
};

constexpr size_t kStretch = 32;

// It has no branch, so that it becomes vector code.
bool AnyOfStretchAbove(const float* logits, float floor) {
  int32_t above = 0;
  for (size_t i = 0; i < kStretch; ++i) above += logits[i] > floor ? 1 : 0;
  return above > 0;
}

// Few logits beat the worst of the best so far, so most are only compared with it.
std::vector<Candidate> Likeliest(std::span<const float> row, size_t count) {
  std::vector<Candidate> best;
  float worst = -INFINITY;
  for (size_t id = 0; id < row.size(); ++id) {
    if (id % kStretch == 0) {
      while (id + kStretch < row.size() && !AnyOfStretchAbove(&row[id], worst)) id += kStretch;
    }
    if (row[id] <= worst) continue;
    best.push_back({row[id], static_cast<Token>(id)});
    if (best.size() < 2 * count) continue;
    std::nth_element(best.begin(), best.begin() + static_cast<ptrdiff_t>(count) - 1, best.end());
    best.resize(count);
    worst = best.back().logit;
  }
  std::sort(best.begin(), best.end());
  best.resize(std::min(best.size(), count));
  return best;
}

}  // namespace

Sampler::Sampler(SamplingOptions options, std::span<const Token> prompt)
    : options_(std::move(options)),
      odds_{options_.temperature, options_.top_p, options_.min_p},
      random_(options_.seed) {
  if (options_.temperature < kColdestTemperature) options_.top_k = 1;
  if (options_.repetition_penalty == 1) return;
  for (const Token token : prompt) times_chosen_[token] = 0;
}

bool Sampler::has_penalties() const {
  return options_.repetition_penalty != 1 || options_.presence_penalty != 0 ||
         options_.frequency_penalty != 0;
}

bool Sampler::CanChooseAmong(size_t count) const {
  return options_.top_k > 0 && options_.top_k <= count && options_.logit_bias.empty() &&
         !has_penalties();
}

bool Sampler::DrawsFromWholeRow() const {
  return options_.top_k == 0 && options_.temperature <= 1 && options_.logit_bias.empty() &&
         !has_penalties();
}

void Sampler::Adjust(std::span<float> row) const {
  for (const auto& [token, bias] : options_.logit_bias) row[token] += bias;
  for (const auto& [token, times] : times_chosen_) {
    if (std::cmp_greater_equal(token, row.size())) continue;  // Only a prompt can have it.
    float& logit = row[token];
    logit = logit > 0 ? logit / options_.repetition_penalty : logit * options_.repetition_penalty;
    if (times == 0) continue;
    logit -= static_cast<float>(times) * options_.frequency_penalty + options_.presence_penalty;
  }
}

Token Sampler::ChooseAmong(std::span<const Token> ids, std::span<const float> logits,
                           Lottery& lottery) {
  if (options_.top_k == 1) return Chosen(ids[0]);
  const size_t count = std::min(options_.top_k, ids.size());
  return Chosen(ids[lottery.Draw(logits.first(count), odds_, random_)]);
}

Token Sampler::ChooseInRow(std::span<const float> row, Lottery& lottery) {
  Require(std::ranges::any_of(row, [](float logit) { return logit > -INFINITY; }),
          "the request's constraints rule out every token");
  if (options_.top_k == 0) return Chosen(static_cast<Token>(lottery.Draw(row, odds_, random_)));
  std::vector<Token> ids;
  std::vector<float> logits;
  for (const Candidate& candidate : Likeliest(row, options_.top_k)) {
    ids.push_back(candidate.id);
    logits.push_back(candidate.logit);
  }
  return ChooseAmong(ids, logits, lottery);
}

Token Sampler::Chosen(Token token) {
  if (has_penalties()) ++times_chosen_[token];
  return token;
}

}  // namespace gs::text
