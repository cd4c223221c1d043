// Speculation: guesses that a text goes on as it did the last time that it ended in the same way.
// The model checks every guess, so a wrong one costs only time.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "scheduler/page_pool.hpp"

namespace gs::text {

// For one sequence. It keeps score of its guesses whether or not they were used.
class Drafter {
 public:
  // Gives up to `most` tokens, each of whose chance to be accepted is above the price.
  void Propose(std::span<const Token> tokens, double price, size_t most, std::vector<Token>& draft);

 private:
  void Learn(std::span<const Token> tokens);

  std::unordered_map<uint64_t, size_t> after_;  // Where each n-gram was last followed.
  size_t learnt_ = 0;
  size_t source_ = 0;  // Where the guess at the next token stands, or 0 if there is none.
  double hit_rate_ = 0.5;
};

// What one more token adds to a step, as a share of what a sequence's own token takes. It is near 0
// where memory sets the pace, and near 1 where arithmetic does.
class DraftPrice {
 public:
  struct Step {
    size_t sequences = 0;
    bool is_on_gear = false;
    size_t drafts = 0;
    double seconds = 0;
  };

  double value() const { return price_; }
  void Observe(const Step& step);

 private:
  static constexpr double kFirstGuess = 0.4;

  Step plain_;  // The usual one without drafts.
  double price_ = kFirstGuess;
};

}  // namespace gs::text
