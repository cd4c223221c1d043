// A model's answer, in each kind of format. How it is cut into tokens must not matter.
#include "chat/answer_reader.hpp"
#include "fuzz/harness.hpp"

namespace gs::fuzz {
namespace {

std::vector<text::Dialect> SampleDialects() {
  using Kind = text::CallFormat::Kind;
  return {{},
          {.calls = {.marker = "", .opening = R"({"name": ")"}},
          {.calls = {.kind = Kind::kNamed, .marker = "[TOOL_CALLS]", .opening = "[TOOL_CALLS]"}},
          {.calls = {.kind = Kind::kTagged,
                     .opening = "<tool_call>\n<function=",
                     .before_key = "<parameter=",
                     .before_value = ">\n",
                     .after_value = "\n</parameter>",
                     .call_end = "</function>"}},
          {.calls = {.kind = Kind::kNamed, .marker = "to=functions.", .opening = "to=functions."},
           .thought_opening = std::string(text::channels::kThought),
           .thought_closing = std::string(text::channels::kEnd),
           .has_channels = true}};
}

text::AnswerPart ReadInPieces(const text::Dialect& dialect, std::string_view answer, size_t size) {
  const text::Conversation conversation{.tools = {{"get_weather"}, {"get_time"}}};
  text::AnswerReader reader(dialect, conversation, text::ThoughtState::kUndecided);
  text::AnswerPart whole;
  for (size_t at = 0; at <= answer.size(); at += size) {
    text::AnswerPart part = reader.Add(answer.substr(at, size), at + size > answer.size());
    whole.reasoning += part.reasoning;
    whole.content += part.content;
    whole.calls = std::move(part.calls);
  }
  return whole;
}

void ReadAnswer(std::string_view input) {
  for (const text::Dialect& dialect : SampleDialects()) {
    const text::AnswerPart whole = ReadInPieces(dialect, input, input.size() + 1);
    const text::AnswerPart cut = ReadInPieces(dialect, input, 1 + input.size() % 5);
    if (whole.reasoning != cut.reasoning || whole.content != cut.content ||
        whole.calls != cut.calls) {
      Report("an answer reads otherwise in pieces");
    }
    for (const text::Call& call : whole.calls) {
      if (!call.name.starts_with("get_") || !call.arguments.is_object()) Report("a call is wrong");
    }
  }
}

const Target kAnswerTarget(ReadAnswer);

}  // namespace
}  // namespace gs::fuzz
