// Text that remembers which of its bytes a user gave. Those never make a control token.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "unicode/utf8.hpp"

namespace gs::tokenizer {

inline constexpr size_t kMaxTextBytes = size_t{64} << 20;
void RequireTextSize(size_t bytes);

enum class Origin : bool { kTrusted, kUser };

class MarkedText {
 public:
  MarkedText() = default;
  MarkedText(std::string_view bytes, Origin origin) { Append(bytes, origin); }

  std::string_view bytes() const { return bytes_; }
  size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }
  size_t footprint() const { return bytes_.size() + (users_.size() * sizeof(Span)); }

  // kUser if any of those bytes is.
  Origin OriginOf(Span span) const;

  void Append(std::string_view bytes, Origin origin);
  void Append(const MarkedText& other, Span span);
  void Append(const MarkedText& other) { Append(other, {0, other.size()}); }
  MarkedText Slice(Span span) const;

 private:
  std::vector<Span>::const_iterator FirstEndingAfter(size_t at) const;
  void Mark(Span span);

  std::string bytes_;
  std::vector<Span> users_;  // Ascending and apart.
};

// Edits a text from left to right. What it puts in has the origin of what it takes out.
class Rewriter {
 public:
  explicit Rewriter(MarkedText& text) : text_(text) {}

  void Replace(Span span, std::string_view with);

  // Until now, the text is as it was.
  void Finish();

 private:
  MarkedText& text_;
  MarkedText result_;
  size_t copied_ = 0;
};

// Replaces each character by what map(code, out) appends to `out`.
template <typename Map>
void MapCharacters(MarkedText& text, const Map& map) {
  Rewriter rewriter(text);
  std::string mapped;
  ForEachCharacter(text.bytes(), [&](char32_t code, Span span) {
    mapped.clear();
    map(code, mapped);
    rewriter.Replace(span, mapped);
  });
  rewriter.Finish();
}

}  // namespace gs::tokenizer
