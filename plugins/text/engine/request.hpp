// A request's JSON, checked and tokenized.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chat/answer_reader.hpp"
#include "sampling/sampler.hpp"

namespace gs::text {

// How many of the likeliest tokens the model gives with every pick.
inline constexpr size_t kCandidates = 20;

struct Request {
  // One of these three is the prompt.
  std::optional<std::string> text;
  std::optional<Conversation> chat;
  std::vector<Token> ids;
  bool is_framed = true;  // The text gets the tokens that the model expects around it.

  SamplingOptions sampling;
  size_t max_tokens = SIZE_MAX;
  size_t min_tokens = 0;
  bool ignores_eos = false;
  std::vector<std::string> stops;
  size_t top_count = 0;
  size_t score_from = SIZE_MAX;
  bool echoes = false;
  std::string schema;  // Empty for none.

  std::vector<std::string> unknown_keys;  // A sentence about each.
};

// Every id is below the vocabulary's size.
Request ReadRequest(std::string_view json, size_t vocabulary);

struct Prompt {
  std::vector<Token> ids;
  ThoughtState thought = ThoughtState::kClosed;
};

// The tokenizer may be null if the prompt is ids.
Prompt PromptOf(const Request& request, const Tokenizer* tokenizer, const Dialect& dialect);

}  // namespace gs::text
