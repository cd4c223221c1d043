#include "tokenizer.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "gearshift/cpp/error.hpp"
#include "gearshift/draft/tokenizer.h"

namespace gs::tokenizer {

// One text's way through the stages.
class Tokenizer::Pass {
 public:
  Pass(const Tokenizer& owner, bool hides_control)
      : owner_(owner),
        encode_word_(owner.parts_.model->NewEncoder(
            {&owner.parts_.vocabulary, hides_control ? &owner.is_control_ : nullptr})) {}

  std::vector<int32_t> Run(const MarkedText& text) && {
    CutOut(owner_.raw_tokens_, text, [&](Span raw) {
      MarkedText part = text.Slice(raw);
      owner_.Normalize(part);
      CutOut(owner_.normalized_tokens_, part, [&](Span span) {
        EncodeWords(Cut(part.bytes(), span), raw.begin == 0 && span.begin == 0);
      });
    });
    return std::move(ids_);
  }

 private:
  // A word that was met before, and where its ids lie.
  struct Recent {
    std::string_view word;
    Span ids;
  };

  template <typename Between>
  void CutOut(const AddedTokenFinder& finder, const MarkedText& text, const Between& between) {
    size_t at = 0;
    while (const auto match = finder.Next(text, at)) {
      if (match->span.begin > at) between({at, match->span.begin});
      ids_.push_back(match->id);
      at = match->span.end;
    }
    if (at < text.size()) between({at, text.size()});
  }

  void EncodeWords(std::string_view text, bool starts_text) {
    Words words{{text}, starts_text ? text.data() : nullptr};
    for (const Splitter& split : owner_.parts_.splitters) split(words);

    constexpr size_t kMostRecent = 16384;
    recent_.assign(std::bit_ceil(std::min(words.list.size(), kMostRecent)), {});
    for (const std::string_view word : words.list) {
      Recent& recent = recent_[std::hash<std::string_view>{}(word) & (recent_.size() - 1)];
      if (recent.word == word) {
        for (size_t i = recent.ids.begin; i < recent.ids.end; ++i) ids_.push_back(ids_[i]);
      } else {
        const size_t begin = ids_.size();
        encode_word_(word, ids_);
        recent = {word, {begin, ids_.size()}};
      }
    }
  }

  const Tokenizer& owner_;
  WordEncoder encode_word_;
  std::vector<Recent> recent_;
  std::vector<int32_t> ids_;
};

Tokenizer::Tokenizer(Parts parts) : parts_(std::move(parts)), chat_(parts_.chat) {
  IndexAddedTokens();
  SpellAll();
  for (const auto* items : {&parts_.frame.single, &parts_.frame.pair}) {
    for (const Frame::Item& item : *items) {
      Require(item.id < size(), "the id ", item.id, ", which frames a text, has no token");
    }
  }
  std::vector<int32_t>& stops = parts_.stop_ids;
  std::sort(stops.begin(), stops.end());
  stops.erase(std::unique(stops.begin(), stops.end()), stops.end());
}

void Tokenizer::IndexAddedTokens() {
  int32_t count = parts_.vocabulary.size();
  for (const AddedToken& token : parts_.added_tokens) count = std::max(count, token.id + 1);
  added_.resize(static_cast<size_t>(count));
  is_special_.resize(added_.size());
  is_control_.resize(added_.size());

  std::string templates;
  for (const auto* source : {&parts_.chat.plain, &parts_.chat.with_tools}) {
    if (*source) templates += (*source)->text;
  }
  MarkControlTokens(parts_.added_tokens, templates);

  std::vector<AddedToken> raw;
  std::vector<AddedToken> normalized;
  for (const AddedToken& token : parts_.added_tokens) {
    const auto id = static_cast<size_t>(token.id);
    added_[id] = &token;
    is_special_[id] = token.is_special;
    is_control_[id] = token.is_control;
    (token.is_normalized ? normalized : raw).push_back(token);
  }
  for (AddedToken& token : normalized) {
    MarkedText content(token.content, Origin::kTrusted);
    Normalize(content);
    token.content = content.bytes();
  }
  raw_tokens_ = AddedTokenFinder(std::move(raw));
  normalized_tokens_ = AddedTokenFinder(std::move(normalized));
}

void Tokenizer::SpellAll() {
  spelled_ends_.reserve(added_.size());
  for (int32_t id = 0; id < size(); ++id) {
    if (Has(id)) spelled_ += Spell(id, false);
    RequireTextSize(spelled_.size());
    spelled_ends_.push_back(spelled_.size());
  }
}

std::string_view Tokenizer::ContentOf(int32_t id) const {
  if (id < 0 || id >= size()) return {};
  const AddedToken* added = added_[static_cast<size_t>(id)];
  if (added != nullptr) return added->content;
  return parts_.vocabulary.TextOf(id);
}

std::string Tokenizer::Spell(int32_t id, bool is_first) const {
  const std::string_view content = ContentOf(id);
  return parts_.spelling.Spell(content, {is_first, content != parts_.vocabulary.TextOf(id)});
}

std::string_view Tokenizer::BytesOf(int32_t id) const {
  if (id < 0 || id >= size()) return "";
  const auto at = static_cast<size_t>(id);
  return Cut(spelled_, {at == 0 ? 0 : spelled_ends_[at - 1], spelled_ends_[at]});
}

void Tokenizer::Normalize(MarkedText& text) const {
  for (const Normalizer& normalize : parts_.normalizers) normalize(text);
}

std::vector<int32_t> Tokenizer::IdsOf(const MarkedText& text, bool hides_control) const {
  return Pass(*this, hides_control).Run(text);
}

TypedIds Tokenizer::Encode(std::string_view text, std::optional<std::string_view> pair,
                           uint32_t flags, size_t max_tokens) const {
  const bool is_literal = (flags & GS_ENCODE_LITERAL) != 0;
  const auto ids_of = [&](std::string_view bytes, std::string_view what) {
    RequireUtf8(bytes, what);
    return IdsOf(MarkedText(bytes, is_literal ? Origin::kUser : Origin::kTrusted), is_literal);
  };
  std::vector<int32_t> first = ids_of(text, "the text");
  std::optional<std::vector<int32_t>> second;
  if (pair) second = ids_of(*pair, "the second text");
  return parts_.frame.Apply(std::move(first), std::move(second), (flags & GS_ENCODE_FRAMED) != 0,
                            max_tokens);
}

}  // namespace gs::tokenizer
