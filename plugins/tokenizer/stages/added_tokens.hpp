// Tokens that are cut out of a text whole, before the model sees it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "unicode/marked_text.hpp"

namespace gs::tokenizer {

struct AddedToken {
  std::string content;
  int32_t id = 0;
  bool is_special = false;     // Decoding leaves it out.
  bool is_control = false;     // It steers the model, so a user's text never makes it.
  bool is_normalized = false;  // It is looked for after the normalisers.
  bool is_whole_word = false;
  bool strips_left = false;
  bool strips_right = false;
};

// Many that steer a model are not marked special, such as <think> and <tool_call>. Others are only
// vocabulary, such as runs of spaces and the tags of HTML. So a token is also a control token if it
// looks like any other tag, or if it is no plain word and a template spells it.
void MarkControlTokens(std::vector<AddedToken>& tokens, std::string_view chat_templates);

class AddedTokenFinder {
 public:
  struct Match {
    Span span;  // With the white space that the token strips.
    int32_t id;
  };

  AddedTokenFinder() = default;
  explicit AddedTokenFinder(std::vector<AddedToken> tokens);

  // The leftmost from `from` on, and of those the longest.
  std::optional<Match> Next(const MarkedText& text, size_t from) const;

 private:
  const AddedToken* LongestAt(const MarkedText& text, size_t at) const;

  std::vector<AddedToken> tokens_;  // Sorted by content, which makes them a trie.
  std::array<bool, 256> starts_token_{};
};

}  // namespace gs::tokenizer
