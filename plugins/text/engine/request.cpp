#include "engine/request.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "engine/json_checks.hpp"
#include "gearshift/cpp/numbers.hpp"
#include "gearshift/cpp/suggest.hpp"
#include "gearshift/io/parse_json.hpp"
#include "gearshift/io/step_output.hpp"

namespace gs::text {
namespace {

constexpr size_t kMaxRequestBytes = size_t{8} << 20;
constexpr size_t kMaxStops = 64;
constexpr size_t kMaxStopBytes = 1024;
constexpr int64_t kMaxCount = INT32_MAX;

// These change nothing in an answer.
constexpr std::array kIdleKeys = {"id", "model", "user", "metadata", "stream", "stream_options"};

double NumberIn(const Json& value, double least, double most) {
  if (!value.is_number() || value < least || value > most) {
    Expect(false, StrCat("a number from ", JsonText(least), " to ", JsonText(most)).c_str(), value);
  }
  return value.get<double>();
}

int64_t IntegerIn(const Json& value, int64_t least, int64_t most) {
  const double number = value.is_number() ? value.get<double>() : NAN;
  if (number != std::floor(number) || number < static_cast<double>(least) ||
      number > static_cast<double>(most)) {
    Expect(false, StrCat("a whole number from ", least, " to ", most).c_str(), value);
  }
  return static_cast<int64_t>(number);
}

// Remembers which keys were asked for. Null counts as absent.
class RequestKeys {
 public:
  explicit RequestKeys(const Json& object) : object_(object) {}

  template <typename Use>
  void Read(const char* key, const Use& use) {
    known_.emplace_back(key);
    const auto found = object_.find(key);
    if (found != object_.end() && !found->is_null()) WithContext([&] { use(*found); }, key);
  }

  template <typename Number>
  void Real(const char* key, double least, double most, Number& out) {
    Read(key, [&](const Json& value) { out = static_cast<Number>(NumberIn(value, least, most)); });
  }

  void Count(const char* key, int64_t least, int64_t most, size_t& out) {
    Read(key,
         [&](const Json& value) { out = std::max<int64_t>(IntegerIn(value, least, most), 0); });
  }

  void Switch(const char* key, bool& out) {
    Read(key, [&](const Json& value) {
      Expect(value.is_boolean(), "true or false", value);
      out = value.get<bool>();
    });
  }

  // For a key of OpenAI's that works only with the value that changes nothing.
  void Only(const char* key, const Json& value) {
    Read(key, [&](const Json& given) {
      RequireSupport(given == value, "only ", Shown(value), " is supported, not ", Shown(given));
    });
  }

  // Gives a complaint about each. A slip for a known key is refused.
  std::vector<std::string> Others() const {
    std::vector<std::string> others;
    for (const auto& item : object_.items()) {
      const std::string& key = item.key();
      if (std::ranges::count(known_, key) + std::ranges::count(kIdleKeys, key) > 0) continue;
      const std::string advice = DidYouMean(key, known_);
      const auto is_near = [&](std::string_view known) {
        return 4 * SpellingDistance(key, known) <= key.size();
      };
      std::string complaint = StrCat("a request has no key ", Shown(key), advice);
      Require(advice.empty() || std::ranges::none_of(known_, is_near), complaint);
      others.push_back(std::move(complaint));
    }
    return others;
  }

 private:
  const Json& object_;
  std::vector<std::string_view> known_;
};

void ReadChat(RequestKeys& keys, Request& request) {
  Conversation chat;
  keys.Read("tools", [&](const Json& tools) { ReadTools(tools, chat); });
  keys.Switch("parallel_tool_calls", chat.may_call_several);
  keys.Read("tool_choice", [&](const Json& choice) { ReadToolChoice(choice, chat); });
  keys.Read("chat_template_kwargs", [&](const Json& variables) {
    Expect(variables.is_object(), "an object", variables);
    chat.variables = variables;
  });
  keys.Read("reasoning_effort", [&](const Json& effort) {
    Expect(effort.is_string(), "text", effort);
    chat.variables["reasoning_effort"] = effort;
  });
  keys.Switch("add_generation_prompt", chat.adds_generation_prompt);
  keys.Read("messages", [&](const Json& messages) {
    ReadMessages(messages, chat);
    request.chat = std::move(chat);
  });
}

void ReadPrompt(RequestKeys& keys, int64_t last_id, Request& request) {
  bool has_prompt = false;
  keys.Read("prompt", [&](const Json& prompt) {
    has_prompt = true;
    if (prompt.is_string()) {
      request.text = prompt.get<std::string>();
      return;
    }
    Expect(prompt.is_array(), "text or a list of ids", prompt);
    for (const Json& id : prompt)
      request.ids.push_back(static_cast<Token>(IntegerIn(id, 0, last_id)));
  });
  keys.Switch("add_special_tokens", request.is_framed);
  ReadChat(keys, request);
  Require(has_prompt != request.chat.has_value(),
          R"(a request needs either "prompt" or "messages")");
}

void ReadSampling(RequestKeys& keys, int64_t last_id, SamplingOptions& sampling) {
  keys.Real("temperature", 0, 100, sampling.temperature);
  keys.Count("top_k", -1, kMaxCount, sampling.top_k);
  keys.Real("top_p", 0, 1, sampling.top_p);
  keys.Real("min_p", 0, 1, sampling.min_p);
  keys.Real("repetition_penalty", 0.01, 100, sampling.repetition_penalty);
  keys.Real("presence_penalty", -2, 2, sampling.presence_penalty);
  keys.Real("frequency_penalty", -2, 2, sampling.frequency_penalty);
  if (sampling.temperature > 0) sampling.seed = std::random_device()();
  keys.Read("seed", [&](const Json& seed) {
    Expect(seed.is_number_integer(), "a whole number", seed);
    sampling.seed = seed.get<uint64_t>();
  });
  keys.Read("logit_bias", [&](const Json& biases) {
    Expect(biases.is_object(), "an object whose keys are ids", biases);
    for (const auto& item : biases.items()) {
      const std::optional<int64_t> id = NumberFromText<int64_t>(item.key());
      sampling.logit_bias.emplace_back(IntegerIn(id ? Json(*id) : Json(item.key()), 0, last_id),
                                       NumberIn(item.value(), -100, 100));
    }
  });
}

std::vector<std::string> StopsOf(const Json& given) {
  const Json list = given.is_array() ? given : Json::array({given});
  Require(list.size() <= kMaxStops, "there are ", list.size(), ", and the limit is ", kMaxStops);
  std::vector<std::string> stops;
  for (const Json& stop : list) {
    Expect(stop.is_string(), "text", stop);
    const size_t bytes = stops.emplace_back(stop.get<std::string>()).size();
    Require(bytes > 0 && bytes <= kMaxStopBytes, "each needs 1 to ", kMaxStopBytes, " bytes, not ",
            bytes);
  }
  return stops;
}

std::string SchemaOf(const Json& format) {
  const Json type = format.contains("type") ? format.at("type") : Json();
  if (type == "text") return "";
  if (type == "json_object") return R"({"type": "object"})";
  Expect(type == "json_schema", "the type text, json_object or json_schema", format);
  Expect(format.contains("json_schema") && format.at("json_schema").contains("schema"),
         R"("json_schema": {"schema": ...})", format);
  return format.at("json_schema").at("schema").dump();
}

void ReadOutput(RequestKeys& keys, Request& request) {
  keys.Count("max_tokens", 0, kMaxCount, request.max_tokens);
  keys.Count("max_completion_tokens", 0, kMaxCount, request.max_tokens);
  keys.Count("min_tokens", 0, kMaxCount, request.min_tokens);
  keys.Switch("ignore_eos", request.ignores_eos);
  keys.Read("stop", [&](const Json& stop) { request.stops = StopsOf(stop); });
  keys.Switch("echo", request.echoes);
  Require(!request.echoes || !request.chat, "echo: it needs a prompt, not messages");
  keys.Read("logprobs", [&](const Json& count) {
    if (request.echoes && count != false) request.score_from = 1;
    if (!count.is_boolean()) request.top_count = IntegerIn(count, 0, kCandidates);
  });
  keys.Count("top_logprobs", 0, kCandidates, request.top_count);
  keys.Count("score_from", 1, kMaxCount, request.score_from);
  keys.Read("response_format", [&](const Json& format) { request.schema = SchemaOf(format); });
  keys.Only("n", 1);
  keys.Only("best_of", 1);
  keys.Only("suffix", "");
}

}  // namespace

Request ReadRequest(std::string_view json, size_t vocabulary) {
  Require(json.size() <= kMaxRequestBytes, "the request has ", json.size(),
          " bytes, and the limit is ", kMaxRequestBytes);
  const Json object = ParseJson(json, kMaxKeysOfObject);
  Expect(object.is_object(), "a request, which is a JSON object", object);
  const int64_t last_id = static_cast<int64_t>(vocabulary) - 1;
  RequestKeys keys(object);
  Request request;
  ReadPrompt(keys, last_id, request);
  ReadSampling(keys, last_id, request.sampling);
  ReadOutput(keys, request);
  request.unknown_keys = keys.Others();
  return request;
}

Prompt PromptOf(const Request& request, const Tokenizer* tokenizer, const Dialect& dialect) {
  Require(tokenizer != nullptr || (!request.text && !request.chat),
          "without a tokenizer, the prompt must be a list of ids");
  const uint32_t flags = request.is_framed ? uint32_t{GS_ENCODE_FRAMED} : 0;
  if (request.text) return {tokenizer->Encode(*request.text, {.flags = flags}).ids};
  if (!request.chat) return {request.ids};
  Require(tokenizer->has_chat_template(),
          "the model has no chat template, so it takes a prompt and no messages");
  Encoding encoding = tokenizer->EncodeChat(ChatFor(*request.chat, dialect));
  return {std::move(encoding.ids), ThoughtStateAfter(encoding.text, dialect)};
}

}  // namespace gs::text
