// SentencePiece's "precompiled" normaliser: a length, a double-array trie of that many bytes, and
// the replacements that its leaves point into, each ending with a zero byte.
#include <utf8proc.h>

#include <cstring>
#include <memory>
#include <optional>
#include <vector>

#include "gearshift/cpp/error.hpp"
#include "stages/normalizers.hpp"

namespace gs::tokenizer {
namespace {

class ReplacementTrie {
 public:
  explicit ReplacementTrie(std::string_view table) {
    uint32_t trie_bytes = 0;
    Require(table.size() >= sizeof(trie_bytes), "the character map is cut short");
    std::memcpy(&trie_bytes, table.data(), sizeof(trie_bytes));
    table.remove_prefix(sizeof(trie_bytes));
    Require(trie_bytes >= sizeof(uint32_t) && trie_bytes <= table.size(),
            "the character map is cut short");
    units_.resize(trie_bytes / sizeof(uint32_t));
    std::memcpy(units_.data(), table.data(), units_.size() * sizeof(uint32_t));
    replacements_ = table.substr(trie_bytes);
    RequireUtf8(replacements_, "the character map");
  }

  // For the shortest key that the text begins with.
  std::optional<std::string_view> Find(std::string_view text) const {
    size_t node = OffsetOf(units_[0]);
    for (const char each : text) {
      const auto byte = static_cast<uint8_t>(each);
      node ^= byte;
      if (byte == 0 || node >= units_.size() || LabelOf(units_[node]) != byte) break;
      const uint32_t unit = units_[node];
      node ^= OffsetOf(unit);
      if (HasLeaf(unit)) return ReplacementAt(node);
    }
    return std::nullopt;
  }

 private:
  static size_t OffsetOf(uint32_t unit) { return size_t{unit >> 10} << ((unit & 0x200) >> 6); }
  static uint32_t LabelOf(uint32_t unit) { return unit & 0x800000FF; }
  static bool HasLeaf(uint32_t unit) { return (unit & 0x100) != 0; }

  std::string_view ReplacementAt(size_t leaf) const {
    const size_t at = leaf < units_.size() ? units_[leaf] & 0x7FFFFFFF : replacements_.size();
    Require(at < replacements_.size() && !IsContinuation(replacements_[at]),
            "the tokenizer's character map is damaged");
    return &replacements_[at];
  }

  std::vector<uint32_t> units_;
  std::string replacements_;
};

// The library's graphemes also know the accents of Unicode 17.
int32_t KnownToUtf8proc(char32_t code) {
  const bool is_new_accent =
      (code >= 0x1ACF && code <= 0x1ADD) || (code >= 0x1AE0 && code <= 0x1AEB);
  return static_cast<int32_t>(is_new_accent ? U'\u0301' : StandInFor(code));
}

// As in the tokenizers library, a short grapheme is replaced whole, and a long one by characters.
void MapGrapheme(const ReplacementTrie& trie, std::string_view text, Span grapheme,
                 Rewriter& rewriter) {
  constexpr size_t kLongestWhole = 5;
  if (grapheme.size() <= kLongestWhole) {
    if (const auto whole = trie.Find(Cut(text, grapheme))) {
      rewriter.Replace(grapheme, *whole);
      return;
    }
  }
  if (grapheme.size() == 1) return;
  ForEachCharacter(Cut(text, grapheme), [&](char32_t, Span within) {
    const Span span{grapheme.begin + within.begin, grapheme.begin + within.end};
    if (const auto replacement = trie.Find(Cut(text, span))) rewriter.Replace(span, *replacement);
  });
}

}  // namespace

Normalizer CharacterMap(std::string_view table) {
  return [trie = std::make_shared<const ReplacementTrie>(table)](MarkedText& text) {
    Rewriter rewriter(text);
    size_t start = 0;
    int32_t previous = 0;
    int32_t state = 0;
    ForEachCharacter(text.bytes(), [&](char32_t code, Span span) {
      const auto known = KnownToUtf8proc(code);
      if (span.begin > 0 && utf8proc_grapheme_break_stateful(previous, known, &state)) {
        MapGrapheme(*trie, text.bytes(), {start, span.begin}, rewriter);
        start = span.begin;
      }
      previous = known;
    });
    MapGrapheme(*trie, text.bytes(), {start, text.size()}, rewriter);
    rewriter.Finish();
  };
}

}  // namespace gs::tokenizer
