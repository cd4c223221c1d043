#include "chat.hpp"

#include <algorithm>
#include <ctime>
#include <utility>

#include "gearshift/cpp/error.hpp"
#include "jinja/json.hpp"

namespace gs::tokenizer {
namespace {

using jinja::Kind;
using jinja::Value;

std::optional<jinja::Template> CompiledTemplate(const std::optional<TemplateSource>& source) {
  if (!source) return std::nullopt;
  return WithContext([&] { return jinja::Template(source->text); }, source->place);
}

Value UserJson(const char* json, std::string_view name, Kind kind) {
  if (json == nullptr) return Value::None();
  const Value value = WithContext([&] { return jinja::ParseJson(json, Origin::kUser); }, name);
  Require(value.kind() == kind || value.kind() == Kind::kNone, name, " must be ",
          kind == Kind::kList ? "a list" : "an object");
  return value;
}

// Some templates build a token as '<|' + role + '|>'. So a role that is one of these is the
// template's own word, and any other stays the user's text.
bool IsStandardRole(const Value& role) {
  constexpr std::string_view kRoles[] = {"system", "developer", "user",    "assistant",  "model",
                                         "tool",   "function",  "ipython", "observation"};
  return role.is_text() &&
         std::find(std::begin(kRoles), std::end(kRoles), role.view()) != std::end(kRoles);
}

// Templates read a message's reasoning under different names, so transformers fills in two.
Value ReasoningOf(const jinja::Dict& message) {
  for (const char* name : {"reasoning_content", "thinking", "reasoning"}) {
    const Value* found = message.Find(name);
    if (found != nullptr && found->kind() != Kind::kNone) return *found;
  }
  return {};
}

Value PreparedMessage(const jinja::Dict& given) {
  const Value reasoning = ReasoningOf(given);
  jinja::Dict message;
  if (reasoning.is_defined()) message.Set(Value("thinking", Origin::kUser), reasoning);
  for (const auto& [key, value] : given.items()) {
    const bool is_role = key.view() == "role" && IsStandardRole(value);
    message.Set(key, is_role ? Value(value.view(), Origin::kTrusted) : value);
  }
  if (reasoning.is_defined()) message.Set(Value("reasoning_content", Origin::kUser), reasoning);
  return Value(std::move(message));
}

Value PreparedMessages(const char* json) {
  const Value given = UserJson(json, "messages", Kind::kList);
  Require(given.kind() == Kind::kList && !given.list().empty(), "the chat has no messages");
  std::vector<Value> messages;
  for (const Value& message : given.list()) {
    Require(message.kind() == Kind::kDict, "messages[", messages.size(), "] must be an object");
    messages.push_back(PreparedMessage(message.dict()));
  }
  return Value(std::move(messages));
}

}  // namespace

ChatTemplates::ChatTemplates(const ChatParts& parts)
    : plain_(CompiledTemplate(parts.plain)),
      with_tools_(CompiledTemplate(parts.with_tools)),
      named_tokens_(parts.named_tokens) {}

MarkedText ChatTemplates::Render(const gs_chat_request& request) const {
  const jinja::Budget budget;  // It also bounds what the JSON becomes.
  const Value tools = UserJson(request.tools_json, "tools", Kind::kList);
  const auto& chosen = with_tools_ && tools.kind() == Kind::kList ? with_tools_ : plain_;
  if (!chosen) {
    Fail(GS_FAILED_PRECONDITION,
         "the model has no chat template; give it a prompt, or put chat_template.jinja in its "
         "folder");
  }

  jinja::Variables variables = {{"documents", Value::None()}};
  for (const auto& [name, token] : named_tokens_) variables[name] = Value(token, Origin::kTrusted);
  const jinja::Variables own = {
      {"messages", PreparedMessages(request.messages_json)},
      {"tools", tools},
      {"add_generation_prompt", Value::Boolean(request.add_generation_prompt != 0)}};
  const Value extras = UserJson(request.extras_json, "the template's variables", Kind::kDict);
  if (extras.kind() == Kind::kDict) {
    for (const auto& [name, value] : extras.dict().items()) {
      const std::string key(name.view());
      Require(!own.contains(key), "'", key, "' cannot be set among the template's variables");
      variables[key] = value;
    }
  }
  for (const auto& [name, value] : own) variables[name] = value;

  const std::time_t now = request.unix_time != 0 ? request.unix_time : std::time(nullptr);
  const jinja::Template& chat_template = *chosen;
  return WithContext([&] { return chat_template.Render(variables, now, budget); },
                     "the chat template");
}

}  // namespace gs::tokenizer
