#include "stages/splitters.hpp"

#include <utility>

#include "gearshift/cpp/error.hpp"
#include "stages/byte_spellings.hpp"
#include "unicode/characters.hpp"
#include "unicode/marked_text.hpp"

namespace gs::tokenizer {
namespace {

// Takes the pieces of one word in order, and joins them as the delimiter asks.
class WordCutter {
 public:
  WordCutter(std::string_view word, Delimiter delimiter, std::vector<std::string_view>& out)
      : word_(word), delimiter_(delimiter), out_(out) {}

  void Add(Span piece, bool is_delimiter) {
    if (!JoinsPrevious(is_delimiter)) EndAt(piece.begin);
    if (is_delimiter && delimiter_ == Delimiter::kRemoved) start_ = piece.end;
    was_delimiter_ = is_delimiter;
  }

  void EndAt(size_t end) {
    if (end > start_) out_.push_back(Cut(word_, {start_, end}));
    start_ = end;
  }

 private:
  bool JoinsPrevious(bool is_delimiter) const {
    switch (delimiter_) {
      case Delimiter::kEndsWord: return is_delimiter && !was_delimiter_;
      case Delimiter::kStartsWord: return was_delimiter_ && !is_delimiter;
      case Delimiter::kContiguous: return was_delimiter_ == is_delimiter;
      default: return false;
    }
  }

  std::string_view word_;
  Delimiter delimiter_;
  std::vector<std::string_view>& out_;
  size_t start_ = 0;
  bool was_delimiter_ = false;
};

// Each word becomes what spell(word, out) appends to `out`.
template <typename Spell>
void RespellWords(Words& words, const Spell& spell) {
  if (words.list.empty()) return;
  const bool starts_text = words.list.front().data() == words.text_start;
  std::string respelled;
  std::vector<size_t> ends;
  ends.reserve(words.list.size());
  for (const std::string_view word : words.list) {
    spell(word, respelled);
    RequireTextSize(respelled.size());
    ends.push_back(respelled.size());
  }
  words.respelled = std::move(respelled);
  words.text_start = starts_text ? words.respelled.data() : nullptr;
  for (size_t i = 0; i < ends.size(); ++i) {
    words.list[i] = Cut(words.respelled, {i == 0 ? 0 : ends[i - 1], ends[i]});
  }
}

}  // namespace

Splitter SplitAt(const Pattern& pattern, Delimiter delimiter, bool invert) {
  return [pattern, delimiter, invert](Words& words) {
    std::vector<std::string_view> pieces;
    std::vector<Span> matches;
    for (const std::string_view word : words.list) {
      matches.clear();
      pattern(word, matches);
      WordCutter cutter(word, delimiter, pieces);
      size_t at = 0;
      for (const Span match : matches) {
        if (match.begin > at) cutter.Add({at, match.begin}, invert);
        cutter.Add(match, !invert);
        at = match.end;
      }
      if (at < word.size()) cutter.Add({at, word.size()}, invert);
      cutter.EndAt(word.size());
    }
    words.list = std::move(pieces);
  };
}

Splitter SplitAtWhiteSpace() {
  return SplitAt(CharacterPattern(IsWhiteSpace), Delimiter::kRemoved);
}

Splitter SplitAtPunctuation(Delimiter delimiter) {
  return SplitAt(CharacterPattern(IsPunctuation), delimiter);
}

Splitter ToByteAlphabet() {
  return [](Words& words) {
    RespellWords(words,
                 [](std::string_view word, std::string& out) { AppendInByteAlphabet(out, word); });
  };
}

Prepend PrependNamed(std::string_view name) {
  if (name == "always") return Prepend::kAlways;
  if (name == "first") return Prepend::kFirst;
  RequireSupport(name == "never", "the prepend scheme '", name, "' is not supported");
  return Prepend::kNever;
}

Splitter MarkSpaces(std::string_view mark, Prepend prepend) {
  Require(CountCharacters(mark) == 1, "what stands for a space must be one character");
  return [own = std::string(mark), prepend](Words& words) {
    RespellWords(words, [&](std::string_view word, std::string& out) {
      const bool wants_mark = prepend == Prepend::kAlways ||
                              (prepend == Prepend::kFirst && word.data() == words.text_start);
      if (wants_mark && !word.starts_with(' ') && !word.starts_with(own)) out += own;
      for (const char byte : word) {
        if (byte == ' ') {
          out += own;
        } else {
          out += byte;
        }
      }
    });
  };
}

Splitter Rejoin() {
  return [](Words& words) {
    RespellWords(words, [](std::string_view word, std::string& out) { out += word; });
    if (!words.list.empty()) words.list = {words.respelled};
  };
}

}  // namespace gs::tokenizer
