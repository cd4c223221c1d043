#include "openai/completion_request.hpp"

#include <array>

#include "gearshift/steps/openai_forms.hpp"
#include "openai/wire.hpp"

namespace gs::serve {
namespace {

constexpr size_t kMaxChoicesOfRequest = 1024;
constexpr size_t kMaxBytesOfChoices = size_t{64} << 20;
constexpr size_t kMaxTopLogprobs = 20;
constexpr int kDefaultCompletionTokens = 16;

// Only these reach the engine, which would take an unknown key for a slip.
constexpr std::array kSharedKeys = {"max_tokens",
                                    "max_completion_tokens",
                                    "min_tokens",
                                    "ignore_eos",
                                    "stop",
                                    "temperature",
                                    "top_k",
                                    "top_p",
                                    "min_p",
                                    "seed",
                                    "presence_penalty",
                                    "frequency_penalty",
                                    "repetition_penalty",
                                    "logit_bias",
                                    "n",
                                    "best_of",
                                    "response_format"};
constexpr std::array kChatKeys = {"messages",         "tools",
                                  "tool_choice",      "parallel_tool_calls",
                                  "top_logprobs",     "chat_template_kwargs",
                                  "reasoning_effort", "add_generation_prompt"};
constexpr std::array kPromptKeys = {"echo", "logprobs", "suffix", "add_special_tokens"};

void MoveKeys(std::span<const char* const> keys, Json& from, Json& to) {
  for (const char* key : keys) {
    if (from.contains(key)) to[key] = std::move(from.at(key));
  }
}

void RefuseWhatIsLacking(const Json& body) {
  for (const char* key : {"audio", "web_search_options"}) {
    if (body.contains(key)) RefuseKey(key, "this is not supported");
  }
  for (const char* key : {"functions", "function_call"}) {
    if (body.contains(key)) RefuseKey(key, "this is not supported; give tools and tool_choice");
  }
  if (body.contains("modalities") && body.at("modalities") != Json::array({"text"})) {
    RefuseKey("modalities", "only text is supported");
  }
}

bool WantsLogprobs(const Json& body, bool is_chat) {
  if (!is_chat) {
    return body.value("logprobs", Json(false)) != false &&
           CountIn(body, "logprobs", 0, kMaxTopLogprobs);
  }
  const bool is_wanted = SwitchIn(body, "logprobs");
  if (CountIn(body, "top_logprobs", 0, kMaxTopLogprobs).value_or(0) > 0 && !is_wanted) {
    RefuseKey("top_logprobs", "it needs logprobs to be true");
  }
  return is_wanted;
}

ReplyForm ReplyFormOf(const Json& body, bool is_chat) {
  const Json streaming = body.value("stream_options", Json::object());
  if (!streaming.is_object()) RefuseKey("stream_options", "expected an object");
  const bool streams_usage = SwitchIn(streaming, "include_usage");
  return {.is_chat = is_chat,
          .is_stream = SwitchIn(body, "stream"),
          .has_logprobs = WantsLogprobs(body, is_chat),
          .has_token_ids = SwitchIn(body, "return_token_ids"),
          .streams_usage = streams_usage,
          .always_streams_usage = streams_usage && SwitchIn(streaming, "continuous_usage_stats"),
          .choices_of_prompt = CountIn(body, "n", 1, kMaxChoices).value_or(1)};
}

}  // namespace

CompletionRequest ReadCompletionRequest(Json body, bool is_chat) {
  RefuseWhatIsLacking(body);
  CompletionRequest request{ReplyFormOf(body, is_chat)};
  const size_t copies = request.form.choices_of_prompt;
  Json asked = {{"temperature", 1}};
  if (!is_chat) asked["max_tokens"] = kDefaultCompletionTokens;
  MoveKeys(kSharedKeys, body, asked);
  const Json& temperature = asked.at("temperature");
  if (!temperature.is_number() || temperature < 0 || temperature > 2) {
    RefuseKey("temperature", "expected a number from 0 to 2");
  }

  size_t bytes = 0;
  const auto add_choices = [&] {
    bytes += JsonText(asked).size() * copies;
    if (bytes > kMaxBytesOfChoices) {
      throw Refusal(413, StrCat("the request's choices come to more than ", kMaxBytesOfChoices,
                                " bytes; ask for fewer at once"));
    }
    for (const Json& choice : ChoicesOf(asked)) request.choices.push_back(JsonText(choice));
  };
  if (is_chat) {
    if (!body.contains("messages")) RefuseKey("messages", "a chat needs them");
    MoveKeys(kChatKeys, body, asked);
    add_choices();
    return request;
  }
  MoveKeys(kPromptKeys, body, asked);
  for (Json& prompt : TakeInputs(body, "prompt", kMaxChoicesOfRequest / copies)) {
    asked["prompt"] = std::move(prompt);
    add_choices();
  }
  return request;
}

}  // namespace gs::serve
