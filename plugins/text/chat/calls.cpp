#include "chat/calls.hpp"

#include <algorithm>
#include <cctype>
#include <optional>

#include "chat/markup.hpp"
#include "gearshift/io/parse_json.hpp"

namespace gs::text {
namespace {

constexpr size_t kMaxArguments = 1024;
constexpr size_t kCallIdLength = 9;

std::optional<Json> JsonIfValid(std::string_view text) {
  Json value;
  if (OwnedStatus(Guard([&] { value = ParseJson(text, kMaxArguments); }))) return std::nullopt;
  return value;
}

// Takes the object with which the text starts.
std::optional<Json> TakeObject(std::string_view& text) {
  size_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (text[i] == '\\') ++i;
    } else if (text[i] == '{') {
      ++depth;
    } else if (text[i] == '}' && --depth == 0) {
      return JsonIfValid(std::exchange(text, text.substr(i + 1)).substr(0, i + 1));
    }
  }
  return std::nullopt;
}

bool SkipTo(std::string_view& text, std::string_view part) {
  const size_t at = text.find(part);
  if (at != kAbsent) text.remove_prefix(at);
  return at != kAbsent;
}

bool SkipPast(std::string_view& text, std::string_view part) {
  if (!SkipTo(text, part)) return false;
  text.remove_prefix(part.size());
  return true;
}

bool IsWordByte(char byte) {
  return std::isalnum(static_cast<uint8_t>(byte)) != 0 || static_cast<uint8_t>(byte) >= 0x80;
}

bool AllowsText(const Json& schema) {
  if (!schema.is_object()) return false;
  const Json type = schema.value("type", Json());
  const auto is_text = [](const Json& name) { return name == "string"; };
  if (std::any_of(type.begin(), type.end(), is_text)) return true;
  const Json alternatives = schema.value("anyOf", Json());
  return std::any_of(alternatives.begin(), alternatives.end(), AllowsText);
}

// Tags hold text and numbers alike, so the tool's schema decides.
Json TaggedValue(const Tool& tool, const std::string& key, std::string_view text) {
  const auto properties = tool.parameters.find("properties");
  if (properties != tool.parameters.end() && properties->contains(key) &&
      AllowsText(properties->at(key))) {
    return text;
  }
  const std::string_view word = Trimmed(text);
  if (word == "True" || word == "False") return word == "True";
  return word == "None" ? Json() : JsonIfValid(word).value_or(Json(text));
}

class CallScanner {
 public:
  CallScanner(const CallFormat& format, std::span<const Tool> tools)
      : format_(format), tools_(tools) {}

  FoundCalls Scan(std::string_view text) const {
    FoundCalls found;
    while (true) {
      std::string_view rest = text;
      const std::optional<Call> call =
          format_.kind == CallFormat::Kind::kObjects ? TakeObjectCall(rest) : TakeNamedCall(rest);
      if (!call) break;
      if (format_.kind == CallFormat::Kind::kObjects) found.other_text += Prose(Before(text, "{"));
      found.calls.push_back(*call);
      text = rest;
    }
    found.other_text += found.calls.empty() ? std::string(text) : Prose(text);
    return found;
  }

 private:
  // What is left without the format's own tags, if that says anything, on a line of its own.
  std::string Prose(std::string_view text) const {
    const std::string frame = format_.opening + format_.between + format_.closing + "</tool_call>";
    std::string left = Replaced(Replaced(text, format_.marker, ""), CallFormat().marker, "");
    for (std::string_view rest = frame; SkipTo(rest, "<"); rest.remove_prefix(1)) {
      left = Replaced(left, FirstTag(rest), "");
    }
    if (std::ranges::none_of(left, IsWordByte)) return "";
    return StrCat('\n', TrimmedRight(left).substr(left.find_first_not_of(" \t\r\n],")));
  }

  bool IsTool(const std::string& name) const {
    return std::ranges::find(tools_, name, &Tool::name) != tools_.end();
  }

  // Families differ in their keys: name or tool_name, and arguments, parameters or args.
  std::optional<Call> CallOf(const Json& object) const {
    Call call;
    for (const auto& item : object.items()) {
      const std::string& key = item.key();
      const Json& value = item.value();
      if (key.ends_with("name") && value.is_string()) {
        call.name = value;
      } else if (key.starts_with("arg") || key == "parameters") {
        call.arguments = value.is_string()
                             ? JsonIfValid(value.get_ref<const std::string&>()).value_or(Json())
                             : value;
      } else if (object.size() == 1 && IsTool(key)) {
        call = {key, value};
      } else if (key == "function" && value.is_object()) {
        return CallOf(value);
      }
    }
    if (!IsTool(call.name) || !call.arguments.is_object()) return std::nullopt;
    return call;
  }

  std::optional<Call> TakeObjectCall(std::string_view& text) const {
    const std::optional<Json> object = SkipTo(text, "{") ? TakeObject(text) : std::nullopt;
    return object ? CallOf(*object) : std::nullopt;
  }

  const Tool* TakeName(std::string_view& text) const {
    if (!SkipPast(text, FromLastTag(format_.opening))) return nullptr;
    text = TrimmedLeft(text);
    const auto in_name = [](char byte) { return IsWordByte(byte) || Contains("_-.", {&byte, 1}); };
    const size_t length = std::ranges::find_if_not(text, in_name) - text.begin();
    const auto tool = std::ranges::find(tools_, text.substr(0, length), &Tool::name);
    text.remove_prefix(length);
    return tool == tools_.end() ? nullptr : &*tool;
  }

  std::optional<Call> TakeNamedCall(std::string_view& text) const {
    const Tool* tool = TakeName(text);
    if (tool == nullptr) return std::nullopt;
    std::optional<Json> arguments;
    if (format_.kind == CallFormat::Kind::kTagged) {
      arguments = TakeTaggedArguments(*tool, text);
    } else if (SkipTo(text, "{")) {
      arguments = TakeObject(text);
    }
    if (!arguments) return std::nullopt;
    return Call{tool->name, std::move(*arguments)};
  }

  std::optional<Json> TakeTaggedArguments(const Tool& tool, std::string_view& text) const {
    const std::string_view value_end = Trimmed(format_.after_value);
    Json arguments = Json::object();
    while (text.find(format_.before_key) < text.find(format_.call_end)) {
      SkipPast(text, format_.before_key);
      const std::string key(Trimmed(Before(text, format_.before_value.substr(0, 1))));
      // The tags before a value may have attributes, which differ with its type.
      for (auto tags = std::ranges::count(format_.before_value, '>'); tags > 0; --tags) {
        SkipPast(text, ">");
      }
      std::string_view value = Before(text, value_end);
      if (!SkipPast(text, value_end) || arguments.size() == kMaxArguments) return std::nullopt;
      if (format_.before_value.ends_with('\n') && value.starts_with('\n')) value.remove_prefix(1);
      if (format_.after_value.starts_with('\n') && value.ends_with('\n')) value.remove_suffix(1);
      arguments[key] = TaggedValue(tool, key, value);
    }
    if (!SkipPast(text, format_.call_end)) return std::nullopt;
    return arguments;
  }

  const CallFormat& format_;
  std::span<const Tool> tools_;
};

// As Python writes it, which is what models have seen.
std::string SpacedJson(const Json& value) {
  const std::string lines = value.dump(0, ' ', false, Json::error_handler_t::replace);
  return Replaced(Replaced(lines, ",\n", ", "), "\n", "");
}

}  // namespace

std::string WriteCalls(const CallFormat& format, std::span<const Call> calls) {
  std::string text;
  for (const Call& call : calls) {
    text += StrCat(text.empty() ? format.opening : format.between, call.name,
                   format.before_arguments, SpacedJson(call.arguments));
  }
  return text + format.closing;
}

FoundCalls ReadCalls(const CallFormat& format, std::span<const Tool> tools, std::string_view text) {
  FoundCalls found = CallScanner(format, tools).Scan(text);
  return found.calls.empty() ? CallScanner(CallFormat(), tools).Scan(text) : found;
}

std::string CallId(uint64_t number) {
  constexpr std::string_view kDigits =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::string id;
  for (; id.size() < kCallIdLength; number /= kDigits.size())
    id += kDigits[number % kDigits.size()];
  return id;
}

}  // namespace gs::text
