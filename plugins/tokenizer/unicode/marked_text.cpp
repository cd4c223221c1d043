#include "unicode/marked_text.hpp"

#include <algorithm>
#include <utility>

#include "gearshift/cpp/error.hpp"

namespace gs::tokenizer {

void RequireTextSize(size_t bytes) {
  Require(bytes <= kMaxTextBytes, "a text is longer than the limit of ", kMaxTextBytes, " bytes");
}

std::vector<Span>::const_iterator MarkedText::FirstEndingAfter(size_t at) const {
  return std::partition_point(users_.begin(), users_.end(),
                              [at](const Span& user) { return user.end <= at; });
}

Origin MarkedText::OriginOf(Span span) const {
  const auto user = FirstEndingAfter(span.begin);
  return user != users_.end() && user->begin < span.end ? Origin::kUser : Origin::kTrusted;
}

void MarkedText::Mark(Span span) {
  if (span.size() == 0) return;
  if (!users_.empty() && users_.back().end == span.begin) {
    users_.back().end = span.end;
  } else {
    users_.push_back(span);
  }
}

void MarkedText::Append(std::string_view bytes, Origin origin) {
  RequireTextSize(size() + bytes.size());
  if (origin == Origin::kUser) Mark({size(), size() + bytes.size()});
  bytes_ += bytes;
}

void MarkedText::Append(const MarkedText& other, Span span) {
  const size_t base = size();
  Append(Cut(other.bytes_, span), Origin::kTrusted);
  for (auto user = other.FirstEndingAfter(span.begin);
       user != other.users_.end() && user->begin < span.end; ++user) {
    Mark({base + std::max(user->begin, span.begin) - span.begin,
          base + std::min(user->end, span.end) - span.begin});
  }
}

MarkedText MarkedText::Slice(Span span) const {
  MarkedText slice;
  slice.Append(*this, span);
  return slice;
}

void Rewriter::Replace(Span span, std::string_view with) {
  const std::string_view old = text_.bytes();
  if (Cut(old, span) == with) return;
  const Origin origin = text_.OriginOf(span);
  // What stays the same at either end keeps its own origin, such as a token before a user's accent.
  for (; span.size() > 0 && with.starts_with(old[span.begin]); ++span.begin) with.remove_prefix(1);
  for (; span.size() > 0 && with.ends_with(old[span.end - 1]); --span.end) with.remove_suffix(1);
  result_.Append(text_, {copied_, span.begin});
  result_.Append(with, origin);
  copied_ = span.end;
}

void Rewriter::Finish() {
  if (copied_ == 0 && result_.empty()) return;
  result_.Append(text_, {copied_, text_.size()});
  text_ = std::move(result_);
}

}  // namespace gs::tokenizer
