#include "stages/added_tokens.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "gearshift/cpp/error.hpp"
#include "unicode/characters.hpp"

namespace gs::tokenizer {
namespace {

// Without <s>, which more often starts a text than it strikes one out.
bool IsHtmlTag(std::string_view content) {
  constexpr std::string_view kElements =
      " a b blockquote body br caption code div em footer h1 h2 h3 h4 h5 h6 hr html i iframe img "
      "li ol p pre span strong sub sup table tbody td tfoot th thead tr u ul ";
  content.remove_prefix(content.starts_with("</") ? 2 : 1);
  content.remove_suffix(1);
  return kElements.find(StrCat(' ', content, ' ')) != std::string_view::npos;
}

bool IsBesideWord(std::string_view text, Span span) {
  return (span.begin > 0 &&
          IsWordCharacter(CharacterAt(text, StartBefore(text, span.begin)).code)) ||
         (span.end < text.size() && IsWordCharacter(CharacterAt(text, span.end).code));
}

bool LooksLikeTag(std::string_view content) {
  content = Cut(content, Trimmed(content, true, true, IsWhiteSpace));
  if (content.size() <= 2) return false;
  if (content.starts_with('<') && content.ends_with('>')) return !IsHtmlTag(content);
  return content.starts_with('[') && content.ends_with(']');
}

bool MixesWordsAndSigns(std::string_view content) {
  bool has_word = false;
  bool has_sign = false;
  ForEachCharacter(content, [&](char32_t code, Span) {
    has_word = has_word || IsWordCharacter(code);
    has_sign = has_sign || !(IsWordCharacter(code) || IsWhiteSpace(code) || code == U'▁');
  });
  return has_word && has_sign;
}

}  // namespace

void MarkControlTokens(std::vector<AddedToken>& tokens, std::string_view chat_templates) {
  std::vector<AddedToken> undecided;  // Their ids are places in `tokens`.
  for (size_t at = 0; at < tokens.size(); ++at) {
    AddedToken& token = tokens[at];
    token.is_control = token.is_control || token.is_special || LooksLikeTag(token.content);
    if (!token.is_control && MixesWordsAndSigns(token.content)) {
      undecided.push_back({token.content, static_cast<int32_t>(at)});
    }
  }
  const AddedTokenFinder finder(std::move(undecided));
  const MarkedText source(chat_templates, Origin::kTrusted);
  for (auto match = finder.Next(source, 0); match;
       match = finder.Next(source, match->span.begin + 1)) {
    tokens[static_cast<size_t>(match->id)].is_control = true;
  }
}

AddedTokenFinder::AddedTokenFinder(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  constexpr size_t kMaxBytes = 1024;
  std::erase_if(tokens_, [](const AddedToken& token) { return token.content.empty(); });
  std::sort(tokens_.begin(), tokens_.end(), [](const AddedToken& a, const AddedToken& b) {
    return std::tie(a.content, a.id) < std::tie(b.content, b.id);
  });
  for (const AddedToken& token : tokens_) {
    Require(token.content.size() <= kMaxBytes, "an added token is longer than ", kMaxBytes,
            " bytes");
    starts_token_[static_cast<uint8_t>(token.content.front())] = true;
  }
}

const AddedToken* AddedTokenFinder::LongestAt(const MarkedText& text, size_t at) const {
  const AddedToken* longest = nullptr;
  auto first = tokens_.begin();
  auto last = tokens_.end();
  for (size_t depth = 0; first != last && at + depth < text.size(); ++depth) {
    const auto byte = static_cast<uint8_t>(text.bytes()[at + depth]);
    const auto byte_of = [depth](const AddedToken& token) {
      return depth < token.content.size() ? static_cast<uint8_t>(token.content[depth]) : -1;
    };
    first =
        std::partition_point(first, last, [&](const auto& each) { return byte_of(each) < byte; });
    last =
        std::partition_point(first, last, [&](const auto& each) { return byte_of(each) == byte; });
    if (first == last || first->content.size() != depth + 1) continue;
    if (!first->is_control || text.OriginOf({at, at + depth + 1}) == Origin::kTrusted) {
      longest = &*first;
    }
  }
  return longest;
}

std::optional<AddedTokenFinder::Match> AddedTokenFinder::Next(const MarkedText& text,
                                                              size_t from) const {
  const std::string_view bytes = text.bytes();
  for (size_t at = from; at < bytes.size(); ++at) {
    if (!starts_token_[static_cast<uint8_t>(bytes[at])]) continue;
    const AddedToken* token = LongestAt(text, at);
    if (token == nullptr) continue;
    Span span{at, at + token->content.size()};
    if (token->is_whole_word && IsBesideWord(bytes, span)) {
      at = span.end - 1;
      continue;
    }
    span.begin =
        from + Trimmed(Cut(bytes, {from, at}), false, token->strips_left, IsWhiteSpace).end;
    span.end += Trimmed(bytes.substr(span.end), token->strips_right, false, IsWhiteSpace).begin;
    return Match{span, token->id};
  }
  return std::nullopt;
}

}  // namespace gs::tokenizer
