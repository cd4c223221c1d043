// A request as the scheduler sees it, and its part in one step.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "scheduler/page_pool.hpp"

namespace gs::text {

struct Sequence {
  // The prompt is not empty, and fits the context. Logits are wanted for the prompt's tokens from
  // the index `score_from` on, which is above 0, and for all new ones.
  Sequence(std::vector<Token> prompt, size_t most_new_tokens, size_t context, size_t score_from)
      : tokens(std::move(prompt)),
        prompt_tokens(tokens.size()),
        max_length(prompt_tokens + std::min(most_new_tokens, context - prompt_tokens)),
        first_pick(std::min(score_from, prompt_tokens) - 1) {}

  Token At(size_t position) const {
    return position < tokens.size() ? tokens[position] : draft[position - tokens.size()];
  }

  // All that it lacks is the keys and values of the token that it has just made.
  bool is_decoding() const {
    return tokens.size() > prompt_tokens && computed + 1 == tokens.size();
  }

  // Its owner's to change, between steps.
  std::vector<Token> tokens;  // Only grows.
  std::vector<Token> draft;   // A guess at what follows, for the next step alone.
  bool wants_whole_rows = false;

  size_t prompt_tokens;
  size_t max_length;

  // The scheduler's.
  size_t first_pick;
  size_t computed = 0;  // The tokens whose keys and values are in its pages.
  size_t cached_tokens = 0;
  bool has_run = false;
  std::vector<Page> pages;
  size_t published_pages = 0;
};

// Positions of one sequence. Those from first_pick on need their logits.
struct Slice {
  size_t size() const { return end - begin; }
  size_t pick_count() const { return end - first_pick; }

  Sequence* sequence;
  size_t begin;
  size_t first_pick;
  size_t end;
};

}  // namespace gs::text
