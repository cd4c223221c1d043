#include "chat/answer_reader.hpp"

#include <algorithm>

#include "chat/markup.hpp"

namespace gs::text {

ThoughtState ThoughtStateAfter(std::string_view prompt, const Dialect& dialect) {
  prompt = TrimmedRight(prompt);
  if (prompt.ends_with(dialect.thought_opening)) return ThoughtState::kOpen;
  return prompt.ends_with(dialect.thought_closing) ? ThoughtState::kClosed
                                                   : ThoughtState::kUndecided;
}

AnswerReader::AnswerReader(const Dialect& dialect, const Conversation& conversation,
                           ThoughtState thought)
    : dialect_(&dialect),
      tools_(conversation.tools),
      keeps_several_(conversation.may_call_several && !dialect.calls.between.empty()),
      place_(dialect.has_channels ? Place::kHeader : Place::kStart) {
  if (thought == ThoughtState::kOpen) place_ = Place::kThought;
  if (dialect.has_channels) content_ends_.emplace_back(channels::kEnd);
  if (tools_.empty()) return;
  content_ends_.push_back(CallFormat().marker);
  if (!dialect.calls.marker.empty()) content_ends_.push_back(dialect.calls.marker);
}

AnswerPart AnswerReader::Add(std::string_view text, bool is_last) {
  held_ += text;
  is_last_ = is_last;
  AnswerPart part;
  while (Advance(part)) {
  }
  has_content_ = has_content_ || !part.content.empty();
  if (is_last && place_ == Place::kCalls) {
    FoundCalls found = ReadCalls(dialect_->calls, tools_, held_);
    part.content +=
        has_content_ || found.calls.empty() ? found.other_text : TrimmedLeft(found.other_text);
    part.calls = std::move(found.calls);
    if (!keeps_several_ && !part.calls.empty()) part.calls.resize(1);
  }
  for (const auto& [id, spelling] : dialect_->specials) {
    part.reasoning = Replaced(part.reasoning, spelling, "");
    part.content = Replaced(part.content, spelling, "");
  }
  return part;
}

bool AnswerReader::Advance(AnswerPart& part) {
  switch (place_) {
    case Place::kStart: return ReadStart();
    case Place::kHeader: return ReadHeader();
    case Place::kThought: return ReadThought(part);
    case Place::kAfterThought:
      held_ = std::string(TrimmedLeft(held_));
      return !held_.empty() && MoveTo(Place::kContentStart);
    case Place::kContentStart: return ReadContentStart();
    case Place::kContent: return ReadContent(part);
    case Place::kCalls: break;
  }
  return false;
}

bool AnswerReader::ReadStart() {
  const std::string_view text = TrimmedLeft(held_);
  const std::string& opening = dialect_->thought_opening;
  if (text.starts_with(opening)) {
    return MoveTo(Place::kThought, held_.size() - text.size() + opening.size());
  }
  return (is_last_ || !opening.starts_with(text)) && MoveTo(Place::kContentStart);
}

bool AnswerReader::ReadHeader() {
  const size_t end = held_.find(channels::kBody);
  const std::string_view header = std::string_view(held_).substr(0, end);
  if (end == kAbsent) {  // One that the limit cut short says nothing.
    const bool is_header = Contains(header, "<|") || header.starts_with(" to=");
    return is_last_ && !is_header && MoveTo(Place::kContent);
  }
  const size_t call = header.find(dialect_->calls.marker);
  if (call != kAbsent && !tools_.empty()) return MoveTo(Place::kCalls, call);
  return MoveTo(Contains(header, "analysis") ? Place::kThought : Place::kContent,
                end + channels::kBody.size());
}

bool AnswerReader::ReadThought(AnswerPart& part) {
  if (!has_thought_) held_ = std::string(TrimmedLeft(held_));
  const bool has_ended = PassUntil({dialect_->thought_closing}, part.reasoning);
  has_thought_ = has_thought_ || !part.reasoning.empty();
  if (!has_ended) return false;
  return MoveTo(dialect_->has_channels ? Place::kHeader : Place::kAfterThought,
                held_.find(dialect_->thought_closing) + dialect_->thought_closing.size());
}

bool AnswerReader::ReadContentStart() {
  if (tools_.empty() || !dialect_->calls.marker.empty()) return MoveTo(Place::kContent);
  const std::string_view text = TrimmedLeft(held_);
  if (text.empty() && !is_last_) return false;
  const bool may_be_call = text.starts_with('{') || text.starts_with(dialect_->calls.opening[0]);
  return MoveTo(may_be_call ? Place::kCalls : Place::kContent);
}

bool AnswerReader::ReadContent(AnswerPart& part) {
  if (!PassUntil(content_ends_, part.content)) return false;
  const bool is_end = dialect_->has_channels && TrimmedLeft(held_).starts_with(channels::kEnd);
  return MoveTo(is_end ? Place::kHeader : Place::kCalls);
}

bool AnswerReader::MoveTo(Place place, size_t bytes_read) {
  held_.erase(0, bytes_read);
  place_ = place;
  return true;
}

// Tells whether a marker has come. White space before one is held with it.
bool AnswerReader::PassUntil(const std::vector<std::string>& markers, std::string& out) {
  const std::string_view text = held_;
  size_t end = kAbsent;
  for (const std::string& marker : markers) end = std::min(end, text.find(marker));
  const bool is_found = end != kAbsent;
  if (!is_found && (is_last_ || markers.empty())) {
    out += std::exchange(held_, {});
    return false;
  }
  if (!is_found) {
    const auto may_begin = [&](const std::string& marker) {
      return marker.starts_with(text.substr(end));
    };
    end = 0;
    while (std::ranges::none_of(markers, may_begin)) ++end;
  }
  const std::string_view passed = TrimmedRight(text.substr(0, end));
  out += passed;
  held_.erase(0, passed.size());
  return is_found;
}

}  // namespace gs::text
