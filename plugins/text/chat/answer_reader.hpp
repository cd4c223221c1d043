// Tells a chat's answer apart, as it arrives, into thought, content and tool calls.
#pragma once

#include <string>
#include <vector>

#include "chat/conversation.hpp"

namespace gs::text {

// Where the prompt leaves the model.
enum class ThoughtState { kUndecided, kOpen, kClosed };
ThoughtState ThoughtStateAfter(std::string_view prompt, const Dialect& dialect);

struct AnswerPart {
  std::string reasoning;
  std::string content;
  std::vector<Call> calls;  // Only in the last part, since one that does not parse is content.
};

class AnswerReader {
 public:
  // The dialect outlives it.
  AnswerReader(const Dialect& dialect, const Conversation& conversation, ThoughtState thought);

  // The text has the dialect's special tokens spelt out. An end that may begin a marker is held.
  AnswerPart Add(std::string_view text, bool is_last);

  const Dialect& dialect() const { return *dialect_; }

 private:
  enum class Place { kStart, kHeader, kThought, kAfterThought, kContentStart, kContent, kCalls };

  // Each tells whether it has reached another place.
  bool Advance(AnswerPart& part);
  bool ReadStart();
  bool ReadHeader();
  bool ReadThought(AnswerPart& part);
  bool ReadContentStart();
  bool ReadContent(AnswerPart& part);

  bool MoveTo(Place place, size_t bytes_read = 0);
  bool PassUntil(const std::vector<std::string>& markers, std::string& out);

  const Dialect* dialect_;
  std::vector<Tool> tools_;
  bool keeps_several_;
  std::vector<std::string> content_ends_;
  Place place_;
  std::string held_;
  bool has_thought_ = false;
  bool has_content_ = false;
  bool is_last_ = false;
};

}  // namespace gs::text
