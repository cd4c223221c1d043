#include "stages/spelling.hpp"

#include <utility>

#include "gearshift/cpp/error.hpp"
#include "stages/byte_spellings.hpp"

namespace gs::tokenizer {
namespace {

void ReplaceInToken(std::string& token, std::string_view old, std::string_view with) {
  for (size_t at = token.find(old); at != std::string::npos;
       at = token.find(old, at + with.size())) {
    token.replace(at, old.size(), with);
  }
}

void CloseUpPunctuation(std::string& token) {
  constexpr std::pair<std::string_view, std::string_view> kChanges[] = {
      {" .", "."},   {" ?", "?"},     {" !", "!"},    {" ,", ","},
      {" ' ", "'"},  {" n't", "n't"}, {" 'm", "'m"},  {" do not", " don't"},
      {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};
  for (const auto& [old, with] : kChanges) ReplaceInToken(token, old, with);
}

}  // namespace

std::string Spelling::Spell(std::string_view token, TokenPlace place) const {
  constexpr size_t kMaxBytes = 16384;
  std::string spelled(token);
  for (const SpellingStep& step : steps) {
    Require(spelled.size() <= kMaxBytes, "a token is longer than ", kMaxBytes, " bytes");
    step(spelled, place);
  }
  return spelled;
}

SpellingStep SpellByteAlphabet() {
  return [](std::string& token, TokenPlace place) {
    if (place.is_added) return;
    if (auto bytes = FromByteAlphabet(token)) token = std::move(*bytes);
  };
}

SpellingStep SpellByteTokens() {
  return [](std::string& token, TokenPlace) {
    if (const auto byte = FromByteToken(token)) token = *byte;
  };
}

SpellingStep SpellReplacing(const Pattern& pattern, const std::string& with) {
  constexpr size_t kMaxBytes = 64;
  Require(with.size() <= kMaxBytes, "a decoder's replacement is longer than ", kMaxBytes, " bytes");
  return [pattern, with](std::string& token, TokenPlace) {
    std::vector<Span> matches;
    pattern(token, matches);
    for (; !matches.empty(); matches.pop_back()) {
      token.replace(matches.back().begin, matches.back().size(), with);
    }
  };
}

SpellingStep SpellSpaceMarks(std::string_view mark, bool was_prepended) {
  Require(!mark.empty(), "nothing stands for a space");
  return [own = std::string(mark), was_prepended](std::string& token, TokenPlace place) {
    ReplaceInToken(token, own, place.is_first && was_prepended ? "" : " ");
  };
}

SpellingStep SpellWordPieces(const std::string& prefix, bool closes_up_punctuation) {
  return [prefix, closes_up_punctuation](std::string& token, TokenPlace place) {
    if (!place.is_first) {
      token = token.starts_with(prefix) ? token.substr(prefix.size()) : ' ' + token;
    }
    if (closes_up_punctuation) CloseUpPunctuation(token);
  };
}

SpellingStep SpellApart() {
  return [](std::string& token, TokenPlace place) {
    if (!place.is_first) token.insert(0, 1, ' ');
  };
}

}  // namespace gs::tokenizer
