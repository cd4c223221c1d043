#include "chat/dialect.hpp"

#include <algorithm>
#include <optional>

#include "chat/markup.hpp"

namespace gs::text {
namespace {

// Words that no template has of its own.
constexpr const char* kProbeQuestion = "probe_question";
constexpr const char* kProbeAnswer = "probe_answer";
constexpr const char* kProbeThought = "probe_thought";
constexpr const char* kProbeResult = "probe_result";
constexpr const char* kProbeKey = "probe_key";
constexpr const char* kProbeValue = "probe_value";

Json Said(const char* role, const Json& content) { return {{"role", role}, {"content", content}}; }

class TemplateProbe {
 public:
  TemplateProbe(const Tokenizer& tokenizer, std::span<const int32_t> end_ids)
      : tokenizer_(tokenizer), end_ids_(end_ids) {
    for (const Call& call : calls_) {
      const Json text = {{"type", "string"}, {"description", "A text."}};
      const Json schema = {{"type", "object"},
                           {"properties", {{kProbeKey, text}}},
                           {"required", Json::array({kProbeKey})}};
      tools_.push_back({call.name, schema});
      const Json function = {{"name", call.name}, {"description", "Acts."}, {"parameters", schema}};
      listed_tools_.push_back({{"type", "function"}, {"function", function}});
    }
    plain_turn_ = Turn(Said("assistant", kProbeAnswer));
  }

  Dialect Learn() && {
    LearnRoles();
    LearnThoughts();
    LearnCalls();
    const CallFormat& format = dialect_.calls;
    std::string marks =
        StrCat(format.opening, format.before_arguments, format.between, format.closing,
               format.before_key, format.before_value, format.after_value, dialect_.thought_opening,
               dialect_.thought_closing);
    if (dialect_.has_channels) marks += channels::kNext;
    for (const int32_t id : IdsOf(marks + CallFormat().between)) {
      if (tokenizer_.IsSpecial(id) && !IsEnd(id)) dialect_.specials[id] = tokenizer_.TokenBytes(id);
    }
    return std::move(dialect_);
  }

 private:
  std::vector<int32_t> IdsOf(std::string_view text) const {
    std::vector<int32_t> ids;  // A template may have cut a character in two.
    gs_status_free(Guard([&] { ids = tokenizer_.Encode(text, {.flags = 0}).ids; }));
    return ids;
  }
  bool IsEnd(int32_t id) const { return std::ranges::binary_search(end_ids_, id); }

  // Empty if the template refuses the chat.
  std::string Rendered(const std::vector<Json>& messages, bool has_tools, bool prompts) const {
    const Chat chat{.messages_json = Json(messages).dump(),
                    .tools_json = has_tools ? listed_tools_.dump() : "",
                    .add_generation_prompt = prompts};
    std::string text;
    gs_status_free(Guard([&] { text = tokenizer_.EncodeChat(chat).text; }));
    return text;
  }

  // All that follows the question.
  std::string Turn(const Json& answer) const {
    return std::string(After(Rendered({question_, answer}, true, false), kProbeQuestion));
  }

  Json Calling(std::span<const Call> calls, const std::string& id_prefix = "") const {
    Json message = Said("assistant", dialect_.needs_null_beside_calls ? Json() : Json(""));
    for (const Call& call : calls) {
      const Json function = {{"name", call.name}, {"arguments", call.arguments}};
      const std::string id = id_prefix + CallId(message["tool_calls"].size());
      message["tool_calls"].push_back({{"id", id}, {"type", "function"}, {"function", function}});
    }
    return message;
  }

  // Many templates print any role as it comes, which is not to know it.
  void LearnRoles() {
    const std::string known = Rendered({Said("developer", kProbeAnswer), question_}, false, true);
    const std::string other = Rendered({Said("bystander", kProbeAnswer), question_}, false, true);
    dialect_.knows_developer = Contains(known, kProbeAnswer) && known.size() != other.size();
  }

  void LearnThoughts() {
    if (Contains(plain_turn_, channels::kAnswer)) {
      dialect_.thinks = dialect_.has_channels = true;
      dialect_.thought_opening = channels::kThought;
      dialect_.thought_closing = channels::kEnd;
      return;
    }
    Json answer = Said("assistant", kProbeAnswer);
    answer["reasoning_content"] = kProbeThought;
    const std::string turn = Turn(answer);
    const std::string_view opening = FromLastTag(Before(turn, kProbeThought));
    const std::string_view closing = FirstTag(Before(After(turn, kProbeThought), kProbeAnswer));
    // Tags that also frame the answer itself do not tell a thought from it.
    const bool are_tags = opening.find_first_of("<[") == 0 && closing.find_first_of("<[") == 0 &&
                          !TrimmedRight(Before(turn, kProbeAnswer)).ends_with(opening);
    if (are_tags) {
      dialect_.thought_opening = opening;
      dialect_.thought_closing = closing;
    }
    dialect_.thinks =
        are_tags || std::ranges::any_of(IdsOf(dialect_.thought_closing), [&](auto id) {
          return tokenizer_.TokenBytes(id) == dialect_.thought_closing;
        });
  }

  void LearnCalls() {
    const std::span one = std::span(calls_).first(1);
    const std::string prompt = Rendered({question_}, true, true);
    dialect_.shows_tools = Contains(prompt, calls_[0].name);
    for (const bool is_null : {false, true}) {
      dialect_.needs_null_beside_calls = is_null;
      dialect_.shows_calls = Contains(Turn(Calling(one)), kProbeValue);
      if (dialect_.shows_calls) break;
    }
    Json result = Said("tool", kProbeResult);
    result["tool_call_id"] = CallId(0);
    const Json asking = dialect_.shows_calls ? Calling(one) : Said("assistant", kProbeAnswer);
    dialect_.shows_results =
        Contains(Rendered({question_, asking, result}, true, true), kProbeResult);
    if (dialect_.shows_calls) {
      dialect_.needs_short_ids = Turn(Calling(one, "call_")).empty();
      dialect_.calls = WrittenFormat().value_or(CallFormat());
    } else if (dialect_.shows_tools) {
      dialect_.calls = RequestedFormat(prompt);
    }
  }

  // What a model would write for these calls: from where they part from its prompt and from a plain
  // answer, and up to the token that ends a text.
  std::string Written(std::span<const Call> calls) const {
    const std::string turn = Turn(Calling(calls));
    const std::string prompt(After(Rendered({question_}, true, true), kProbeQuestion));
    size_t start = std::max(std::ranges::mismatch(turn, plain_turn_).in1,
                            std::ranges::mismatch(turn, prompt).in1) -
                   turn.begin();
    const size_t bracket = std::string_view(turn).substr(0, start).find_last_of("<[]>");
    if (bracket != kAbsent && Contains("<[", turn.substr(bracket, 1))) start = bracket;
    std::string_view text = std::string_view(turn).substr(start);
    if (Contains(Before(text, calls[0].name), dialect_.thought_closing)) {
      text = After(text, dialect_.thought_closing);
    }
    const size_t last = std::min(text.rfind(kProbeValue), text.size());
    for (const int32_t id : IdsOf(text.substr(last))) {
      if (IsEnd(id))
        return std::string(Trimmed(text.substr(0, text.find(tokenizer_.TokenBytes(id), last))));
    }
    return std::string(Trimmed(text));
  }

  // Nothing unless it reads the template's own calls back.
  std::optional<CallFormat> WrittenFormat() const {
    const std::string one = Written(std::span(calls_).first(1));
    const std::string two = Written(calls_);
    CallFormat format = FormatOf(one);
    const bool takes_two = Contains(two, calls_[1].name);
    const std::string_view first = After(Before(two, calls_[1].name), kProbeValue);
    format.between =
        first.substr(format.kind == CallFormat::Kind::kTagged ? 0 : first.find('}') + 1);

    std::vector<Call> calls(calls_.begin(), calls_.begin() + (takes_two ? 2 : 1));
    calls[0].arguments["probe_count"] = Json::array({1, 2});
    const FoundCalls found = ReadCalls(format, tools_, Written(calls));
    const auto is_same = [](const Call& a, const Call& b) {  // Some templates sort the keys.
      return a.name == b.name && nlohmann::json(a.arguments) == nlohmann::json(b.arguments);
    };
    const bool is_distinct = format.marker.empty() ? format.kind == CallFormat::Kind::kObjects
                                                   : !Contains(plain_turn_, format.marker);
    if (!is_distinct || !std::ranges::equal(found.calls, calls, is_same)) return std::nullopt;
    return format;
  }

  CallFormat FormatOf(std::string_view call) const {
    const std::string_view name = calls_[0].name;
    const std::string_view to_key = Before(After(call, name), kProbeKey);
    const std::string_view tail = After(call, kProbeValue);
    CallFormat format;
    format.opening = Before(call, name);
    format.marker = FirstTag(format.opening);
    if (const size_t brace = to_key.rfind('{'); brace != kAbsent) {
      format.kind = CallFormat::Kind::kNamed;
      format.before_arguments = to_key.substr(0, brace);
      format.closing = After(tail, "}");
    } else {
      format.kind = CallFormat::Kind::kTagged;
      format.before_key = FromLastTag(to_key);
      format.before_value = Before(After(call, kProbeKey), kProbeValue);
      format.after_value = StrCat(Before(tail, FirstTag(tail)), FirstTag(tail));
      format.call_end = FirstTag(tail.substr(format.after_value.size()));
      format.closing = tail;
    }
    if (Contains(format.opening, "{")) {
      format.kind = CallFormat::Kind::kObjects;
      std::string_view lead = TrimmedRight(Before(format.opening, "{"));
      if (lead.ends_with('[')) lead.remove_suffix(1);
      format.marker = FirstTag(lead);
    }
    return format;
  }

  // Some templates cannot write a call, but tell the model to open a list of them with a tag.
  CallFormat RequestedFormat(std::string_view prompt) const {
    const std::string without_tools = Rendered({question_}, false, true);
    for (size_t at = prompt.find('<'); at != kAbsent; at = prompt.find('<', at + 1)) {
      const std::string tag(FirstTag(prompt.substr(at)));
      if (!Contains(tag, "call") || Contains(without_tools, tag)) continue;
      if (Contains(prompt, "</" + tag.substr(1)) || Contains(tag, " ")) break;
      return {.marker = tag,
              .opening = tag + R"([{"name": ")",
              .between = R"(}, {"name": ")",
              .closing = "}]"};
    }
    return {};
  }

  const Tokenizer& tokenizer_;
  std::span<const int32_t> end_ids_;
  const Json question_ = Said("user", kProbeQuestion);
  const std::vector<Call> calls_ = {{"probe_first", {{kProbeKey, kProbeValue}}},
                                    {"probe_second", {{kProbeKey, kProbeValue}}}};
  std::vector<Tool> tools_;
  Json listed_tools_;
  std::string plain_turn_;
  Dialect dialect_;
};

}  // namespace

Dialect LearnDialect(const Tokenizer& tokenizer, std::span<const int32_t> end_ids) {
  return tokenizer.has_chat_template() ? TemplateProbe(tokenizer, end_ids).Learn() : Dialect();
}

}  // namespace gs::text
