// How a model's chats are written. It is learnt from what the template makes of a few sample chats,
// so it holds for models that were never heard of, and for a template that a user has changed.
#pragma once

#include <map>
#include <string>

#include "chat/calls.hpp"
#include "gearshift/cpp/tokenizer.hpp"

namespace gs::text {

// gpt-oss's answer is a series of messages, each with a header that names its channel.
namespace channels {
inline constexpr std::string_view kThought = "<|channel|>analysis<|message|>";
inline constexpr std::string_view kAnswer = "<|channel|>final<|message|>";
inline constexpr std::string_view kBody = "<|message|>";
inline constexpr std::string_view kEnd = "<|end|>";
inline constexpr std::string_view kNext = "<|start|>assistant";
}  // namespace channels

struct Dialect {
  // What the template does not show is written into the messages' content.
  bool shows_tools = false;
  bool shows_calls = false;
  bool shows_results = false;
  bool knows_developer = false;
  bool needs_short_ids = false;
  bool needs_null_beside_calls = false;

  CallFormat calls;
  std::string thought_opening = "<think>";
  std::string thought_closing = "</think>";
  bool thinks = false;
  bool has_channels = false;

  // The special tokens in all of that, which an answer's reader must see.
  std::map<int32_t, std::string> specials;
};

// The ids that end a text are sorted.
Dialect LearnDialect(const Tokenizer& tokenizer, std::span<const int32_t> end_ids);

}  // namespace gs::text
