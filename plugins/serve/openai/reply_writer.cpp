#include "openai/reply_writer.hpp"

#include <ctime>

#include "gearshift/steps/openai_forms.hpp"
#include "openai/wire.hpp"

namespace gs::serve {
namespace {

// An object's JSON, open for the text of one more member's value.
std::string OpenFor(const Json& object, std::string_view key) {
  std::string text = JsonText(object);
  text.back() = ',';
  return StrCat(text, '"', key, "\":");
}

const char* ObjectNameOf(const ReplyForm& form) {
  if (!form.is_chat) return "text_completion";
  return form.is_stream ? "chat.completion.chunk" : "chat.completion";
}

const char* FinishReasonOf(const Completion& answer) {
  const bool calls = answer.finish == GS_FINISH_STOP && !answer.tool_calls.empty();
  return calls ? "tool_calls" : answer.finish_reason();
}

}  // namespace

std::string EventOf(std::string_view data) { return StrCat("data: ", data, "\n\n"); }

ReplyWriter::ReplyWriter(const TextEngine& engine, const std::string& model, const ReplyForm& form,
                         size_t choices)
    : form_(form),
      opening_(OpenFor({{"id", NewReplyId(form.is_chat ? "chatcmpl-" : "cmpl-")},
                        {"object", ObjectNameOf(form)},
                        {"created", std::time(nullptr)},
                        {"model", model}},
                       "choices")),
      choices_(choices, {LogprobWriter(engine, form.is_chat)}) {}

std::string ReplyWriter::Add(size_t index, const gs_text_piece& piece) {
  Choice& choice = choices_[index];
  if (index % form_.choices_of_prompt == 0) {
    prompt_tokens_ += piece.prompt_tokens - choice.answer.prompt_tokens;
    cached_tokens_ += piece.cached_tokens - choice.answer.cached_tokens;
  }
  if (piece.token.id >= 0 && form_.has_logprobs) choice.logprobs.Add(piece);
  if (piece.token.id >= 0 && piece.is_prompt == 0) {
    ++new_tokens_;
    if (form_.has_token_ids) choice.token_ids.push_back(piece.token.id);
  }
  gs_text_piece said = piece;
  said.token.id = -1;
  choice.answer.Add(said);
  return form_.is_stream ? Events(index) : "";
}

std::string ReplyWriter::Finish() {
  if (form_.is_stream) {
    const std::string usage = StrCat(opening_, R"([],"usage":)", JsonText(Usage()), '}');
    return (form_.streams_usage ? EventOf(usage) : "") + EventOf("[DONE]");
  }
  std::string text = opening_;
  for (size_t index = 0; index < choices_.size(); ++index) {
    const Completion& answer = choices_[index].answer;
    text += index == 0 ? '[' : ',';
    text += form_.is_chat
                ? ChoiceText(index, "message", AssistantMessage(answer), FinishReasonOf(answer))
                : ChoiceText(index, "text", answer.text, FinishReasonOf(answer));
  }
  return StrCat(text, R"(],"usage":)", JsonText(Usage()), '}');
}

std::string ReplyWriter::Events(size_t index) {
  Choice& choice = choices_[index];
  Completion& answer = choice.answer;
  const char* finish_reason = answer.is_finished() ? FinishReasonOf(answer) : nullptr;
  const bool tells_tokens = form_.has_logprobs || form_.has_token_ids;
  std::string text = std::exchange(answer.text, {});
  if (!form_.is_chat) {
    if (text.empty() && !tells_tokens && finish_reason == nullptr) return "";
    return Event(ChoiceText(index, "text", std::move(text), finish_reason));
  }
  std::string events;
  if (Json delta = Delta(choice); !delta.empty() || tells_tokens) {
    events = Event(ChoiceText(index, "delta", std::move(delta), nullptr));
  }
  if (finish_reason == nullptr) return events;
  const Json last = {{"index", index},
                     {"delta", Json::object()},
                     {"finish_reason", finish_reason},
                     {"logprobs", nullptr}};
  return events + Event(JsonText(last));
}

std::string ReplyWriter::Event(const std::string& choice) const {
  std::string chunk = StrCat(opening_, '[', choice, ']');
  if (form_.streams_usage) {
    chunk += StrCat(R"(,"usage":)", form_.always_streams_usage ? JsonText(Usage()) : "null");
  }
  return EventOf(chunk + '}');
}

// Clients join the strings of successive deltas, so the role, and a call's id and name, go once.
Json ReplyWriter::Delta(Choice& choice) {
  Completion& answer = choice.answer;
  Json delta = Json::object();
  if (!std::exchange(choice.has_begun, true)) delta = {{"role", "assistant"}, {"content", ""}};
  if (!answer.reasoning.empty()) delta["reasoning_content"] = std::exchange(answer.reasoning, {});
  if (!answer.content.empty()) delta["content"] = std::exchange(answer.content, {});
  for (size_t index = 0; index < answer.tool_calls.size(); ++index) {
    delta["tool_calls"].push_back(ToolCallJson(answer.tool_calls[index]));
    delta["tool_calls"].back()["index"] = index;
  }
  return delta;
}

std::string ReplyWriter::ChoiceText(size_t index, const char* key, Json value,
                                    const char* finish_reason) {
  Choice& choice = choices_[index];
  Json object = {{"index", index}, {"finish_reason", nullptr}};
  object[key] = std::move(value);
  if (finish_reason != nullptr) object["finish_reason"] = finish_reason;
  if (form_.has_token_ids) object["token_ids"] = std::exchange(choice.token_ids, {});
  return StrCat(OpenFor(object, "logprobs"), form_.has_logprobs ? choice.logprobs.Take() : "null",
                '}');
}

Json ReplyWriter::Usage() const {
  return {{"prompt_tokens", prompt_tokens_},
          {"completion_tokens", new_tokens_},
          {"total_tokens", prompt_tokens_ + new_tokens_},
          {"prompt_tokens_details", {{"cached_tokens", cached_tokens_}}}};
}

}  // namespace gs::serve
