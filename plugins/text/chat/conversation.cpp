#include "chat/conversation.hpp"

#include <algorithm>

#include "engine/json_checks.hpp"
#include "gearshift/io/parse_json.hpp"

namespace gs::text {
namespace {

constexpr size_t kMaxTools = 512;

// OpenAI wraps each in {"type": "function", "function": ...}, and transformers need not.
template <typename Entry>
Entry& FunctionOf(Entry& entry) {
  Entry& function = entry.contains("function") ? entry.at("function") : entry;
  Expect(function.contains("name") && function.at("name").is_string() && function.at("name") != "",
         "a function with a name", entry);
  return function;
}

// Templates add strings, so content that comes in parts is joined.
std::string TextOfParts(const Json& parts) {
  std::string text;
  for (const Json& part : parts) {
    RequireSupport(part.contains("text") && part.at("text").is_string(),
                   "only text is supported as content, not ",
                   Shown(part.contains("type") ? part.at("type") : part));
    text += part.at("text").get_ref<const std::string&>();
  }
  return text;
}

// On the wire they are a string of JSON, but templates want an object.
void ParseArguments(Json& call) {
  Json& arguments = FunctionOf(call)["arguments"];
  if (arguments.is_null()) arguments = Json::object();
  if (arguments.is_string()) {
    const std::string text = arguments;
    arguments = ParseJson(text.empty() ? "{}" : text, kMaxKeysOfObject);
  }
  Expect(arguments.is_object(), "arguments that are a JSON object", arguments);
}

// Templates ask whether a message has a key, so those that are null go.
Json CleanedMessage(Json given) {
  Expect(given.contains("role") && given.at("role").is_string(), "a message with a role", given);
  Json message = Json::object();
  for (const auto& item : given.items()) {
    const bool is_none = item.key() == "tool_calls" && item.value() == Json::array();
    if (!item.value().is_null() && !is_none) message[item.key()] = std::move(item.value());
  }
  const bool is_result = message.at("role") == "tool";
  const bool may_be_silent = is_result || message.at("role") == "assistant";
  Json& content = message["content"];
  if (content.is_array()) content = TextOfParts(content);
  if (content.is_null() && may_be_silent) content = "";
  Expect(content.is_string() || (is_result && content.is_object()), "text as content", content);
  if (message.contains("tool_calls")) {
    Json& calls = message.at("tool_calls");
    Expect(calls.is_array(), "a list of tool calls", calls);
    for (Json& call : calls) ParseArguments(call);
  }
  return message;
}

void KeepOnlyTools(const Json& named, std::vector<Tool>& tools) {
  std::vector<Tool> kept;
  Expect(named.is_array() && named.size() <= kMaxTools, "a list of tools", named);
  for (const Json& entry : named) {
    const Json& name = FunctionOf(entry).at("name");
    const auto tool = std::ranges::find(tools, name.get<std::string>(), &Tool::name);
    Require(tool != tools.end(), "there is no tool ", Shown(name));
    if (std::ranges::count(kept, tool->name, &Tool::name) == 0) kept.push_back(*tool);
  }
  tools = std::move(kept);
}

std::string ContentOf(const Json& message) {
  const Json& content = message.at("content");
  return content.is_string() ? content.get<std::string>() : JsonText(content);
}

std::string Paragraphs(const std::string& first, const std::string& second) {
  return StrCat(first, first.empty() || second.empty() ? "" : "\n\n", second);
}

void ShortenId(Json& owner, const char* key) {
  if (!owner.contains(key) || !owner.at(key).is_string()) return;
  const std::string id = owner.at(key);
  if (id.size() != CallId(0).size()) owner[key] = CallId(std::hash<std::string>()(id));
}

void FitCalls(Json& message, const Dialect& dialect) {
  std::vector<Call> calls;
  for (Json& call : message.at("tool_calls")) {
    if (dialect.needs_short_ids) ShortenId(call, "id");
    calls.push_back({FunctionOf(call).at("name"), FunctionOf(call).at("arguments")});
  }
  if (!dialect.shows_calls) {
    message["content"] = Paragraphs(ContentOf(message), WriteCalls(dialect.calls, calls));
    message.erase("tool_calls");
  } else if (dialect.needs_null_beside_calls) {
    message["content"] = nullptr;
  }
}

Json FittedMessages(const Json& given, const Dialect& dialect) {
  Json messages = Json::array();
  bool follows_result = false;
  for (Json message : given) {
    if (message.at("role") == "developer" && !dialect.knows_developer) message["role"] = "system";
    if (dialect.needs_short_ids) ShortenId(message, "tool_call_id");
    if (message.contains("tool_calls")) FitCalls(message, dialect);
    const bool is_hidden_result = message.at("role") == "tool" && !dialect.shows_results;
    if (is_hidden_result) {
      // Several become one turn, since roles may have to alternate.
      if (!follows_result) messages.push_back({{"role", "user"}, {"content", ""}});
      messages.back()["content"] =
          Paragraphs(ContentOf(messages.back()),
                     StrCat("<tool_response>\n", ContentOf(message), "\n</tool_response>"));
    } else {
      messages.push_back(std::move(message));
    }
    follows_result = is_hidden_result;
  }
  return messages;
}

// A system message of our own would displace the template's, or be refused.
void TellOfTools(const Json& tools, Json& first_message) {
  std::string note = "Tools:\n";
  for (const Json& tool : tools) note += JsonText(FunctionOf(tool)) + '\n';
  note += R"(To use one, write <tool_call>{"name": ..., "arguments": {...}}</tool_call>)";
  const std::string content = ContentOf(first_message);
  first_message["content"] =
      first_message.at("role") == "user" ? Paragraphs(note, content) : Paragraphs(content, note);
}

}  // namespace

void ReadMessages(Json messages, Conversation& conversation) {
  Expect(messages.is_array() && !messages.empty(), "a list of messages", messages);
  for (Json& message : messages) message = CleanedMessage(std::move(message));
  conversation.messages = std::move(messages);
}

void ReadTools(const Json& tools, Conversation& conversation) {
  Expect(tools.is_array(), "a list of tools", tools);
  Require(tools.size() <= kMaxTools, "there are ", tools.size(), ", and the limit is ", kMaxTools);
  for (const Json& entry : tools) {
    const Json& function = FunctionOf(entry);
    Tool tool{.name = function.at("name"), .is_strict = function.value("strict", Json()) == true};
    const Json parameters = function.value("parameters", Json());
    Expect(parameters.is_null() || parameters.is_object(), "a schema as parameters", parameters);
    if (parameters.is_object()) tool.parameters = parameters;
    conversation.tools.push_back(std::move(tool));
  }
  if (!tools.empty()) conversation.listed_tools = tools;
}

void ReadToolChoice(const Json& choice, Conversation& conversation) {
  Json mode = choice;
  if (choice.contains("allowed_tools") && choice.at("allowed_tools").is_object()) {
    mode = choice.at("allowed_tools").value("mode", Json("auto"));
    KeepOnlyTools(choice.at("allowed_tools").value("tools", Json()), conversation.tools);
  } else if (choice.is_object()) {
    mode = "required";
    KeepOnlyTools(Json::array({choice}), conversation.tools);
    conversation.may_call_several = false;
  }
  Expect(mode == "none" || mode == "auto" || mode == "required",
         "none, auto, required or a function", mode);
  conversation.must_call = mode == "required";
  Require(!conversation.must_call || !conversation.tools.empty(), "there are no tools to call");
  if (mode == "none") conversation.tools.clear();
}

Chat ChatFor(const Conversation& conversation, const Dialect& dialect) {
  Json messages = FittedMessages(conversation.messages, dialect);
  const bool has_tools = !conversation.tools.empty();
  if (has_tools && !dialect.shows_tools) TellOfTools(conversation.listed_tools, messages.front());
  return {.messages_json = JsonText(messages),
          .tools_json = has_tools ? JsonText(conversation.listed_tools) : "",
          .extras_json = JsonText(conversation.variables),
          .add_generation_prompt = conversation.adds_generation_prompt};
}

}  // namespace gs::text
