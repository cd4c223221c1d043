#include "scheduler/drafter.hpp"

#include <algorithm>
#include <cmath>

namespace gs::text {
namespace {

constexpr size_t kGramTokens = 3;
constexpr double kWeightOfLatest = 0.2;

// A price that stops all drafts would never be measured again, so it sinks by itself.
constexpr double kPriceDrift = 0.004;

}  // namespace

void Drafter::Propose(std::span<const Token> tokens, double price, size_t most,
                      std::vector<Token>& draft) {
  Learn(tokens);
  draft.clear();
  if (source_ == 0) return;
  const size_t period = tokens.size() - source_;
  double chance = hit_rate_;
  while (chance > price && draft.size() < most) {
    draft.push_back(tokens[source_ + draft.size() % period]);
    chance *= hit_rate_;
  }
}

void Drafter::Learn(std::span<const Token> tokens) {
  while (learnt_ < tokens.size()) {
    const Token token = tokens[learnt_++];
    if (source_ != 0) {
      const bool is_hit = tokens[source_] == token;
      hit_rate_ = std::lerp(hit_rate_, is_hit ? 1.0 : 0.0, kWeightOfLatest);
      source_ = is_hit ? source_ + 1 : 0;
    }
    if (learnt_ < kGramTokens) continue;
    uint64_t gram = 0;
    for (const Token part : tokens.subspan(learnt_ - kGramTokens, kGramTokens)) {
      gram = (gram << 64 / kGramTokens) ^ static_cast<uint64_t>(part);
    }
    size_t& after = after_[gram];
    if (source_ == 0) source_ = after;
    after = learnt_;
  }
}

void DraftPrice::Observe(const Step& step) {
  const bool is_alike = step.sequences == plain_.sequences && step.is_on_gear == plain_.is_on_gear;
  if (step.drafts == 0) {
    const double usual = std::lerp(plain_.seconds, step.seconds, is_alike ? kWeightOfLatest : 1);
    plain_ = step;
    plain_.seconds = usual;
    price_ = std::min(price_, std::lerp(price_, kFirstGuess, kPriceDrift));
  } else if (is_alike) {
    const double seen = (step.seconds / plain_.seconds - 1) * static_cast<double>(step.sequences) /
                        static_cast<double>(step.drafts);
    price_ = std::lerp(price_, std::clamp(seen, 0.05, 1.5), kWeightOfLatest);
  }
}

}  // namespace gs::text
