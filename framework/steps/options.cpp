// The schema of options, and the one validator behind flags, JSON options and pipelines.
#include "steps/options.hpp"

#include <unistd.h>

#include <charconv>
#include <cmath>

#include "base/json.hpp"
#include "base/mistakes.hpp"
#include "base/paths.hpp"
#include "gearshift/cpp/byte_amount.hpp"

namespace gs::framework {
namespace {

const char* Expectation(OptionType type) {
  constexpr const char* kByType[] = {"text",          "a path", "a whole number", "a number",
                                     "true or false", "a step", kByteAmountForm};
  return kByType[static_cast<size_t>(type)];
}

template <typename Number>
std::optional<Json> ParseNumber(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || !std::isfinite(number)) return std::nullopt;
  return number;
}

std::optional<Json> ParseBoolean(const std::string& text) {
  const std::string word = Lowercase(text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  return std::nullopt;
}

std::optional<Json> ParseBytes(const std::string& text) {
  if (const std::optional<uint64_t> bytes = BytesFromText(text)) return *bytes;
  return std::nullopt;
}

std::optional<Json> ParseAs(OptionType type, const std::string& text) {
  switch (type) {
    case OptionType::kInteger: return ParseNumber<int64_t>(text);
    case OptionType::kNumber: return ParseNumber<double>(text);
    case OptionType::kBoolean: return ParseBoolean(text);
    case OptionType::kBytes: return ParseBytes(text);
    default: return text;
  }
}

bool HasJsonType(const Json& json, OptionType type) {
  switch (type) {
    case OptionType::kInteger:
    case OptionType::kNumber: return json.is_number();
    case OptionType::kBoolean: return json.is_boolean();
    case OptionType::kBytes: return json.is_number() || json.is_string();
    default: return json.is_string();
  }
}

std::string Spell(const Option& option, Spelling spelling) {
  if (spelling == Spelling::kKey) return "option " + Quote(option.name);
  return option.positional ? option.Placeholder() : option.Flag();
}

Json CheckValues(const Option& option, const Argument& argument, Spelling spelling,
                 const FurtherCheck& further) {
  const std::string name = Spell(option, spelling);
  At(argument.place, [&] {
    Require(option.repeated || argument.values.size() == 1, name, " takes one value, but has ",
            argument.values.size());
  });
  Json values = Json::array();
  for (const Value& value : argument.values) {
    const auto check = [&] {
      Json typed = CheckValue(option, value);
      further(option, value);
      return typed;
    };
    const auto check_named = [&] { return WithContext(check, name); };
    values.push_back(value.pending ? Json() : At(value.place, check_named));
  }
  return option.repeated ? values : values[0];
}

std::string CheckPath(const Option& option, const Value& value) {
  const size_t label = LabelLength(option, value.text);
  const std::string given = value.text.substr(label);
  Require(!given.empty(), "the path is empty");
  const std::string path =
      ResolvePath(given, value.folder.empty() ? WorkingFolder() : value.folder);
  if (option.or_name && access(path.c_str(), F_OK) != 0) return value.text;
  return value.text.substr(0, label) + path;
}

Argument ArgumentOfTexts(const std::string& name, const Strings& texts) {
  Argument argument{.name = name};
  for (const std::string& text : texts) argument.values.push_back({.text = text});
  return argument;
}

}  // namespace

std::string Option::Flag() const { return "--" + Join(Split(name, '_'), "-"); }

std::string Option::Placeholder() const {
  std::string text = name;
  for (char& c : text) c = static_cast<char>(std::toupper(c));
  return text;
}

std::string Option::Range() const {
  if (minimum && maximum) {
    return StrCat("from ", ShortNumber(*minimum), " to ", ShortNumber(*maximum));
  }
  if (minimum) return "at least " + ShortNumber(*minimum);
  return maximum ? "at most " + ShortNumber(*maximum) : "";
}

void RetiredOption::Refuse(const std::string& as_spelt) const {
  Fail(GS_INVALID_ARGUMENT, as_spelt, " has been removed; ", advice);
}

const std::vector<Option>& CommonOptions() {
  static const std::vector<Option> kOptions = {
      {"json", OptionType::kBoolean, "Print the result as JSON, alone on standard output"},
      {"json_file", OptionType::kPath, "Also write the result to this file, as JSON"},
      {"plugin_path", OptionType::kPath, "Search this folder for plugins first; may be repeated"},
      {.name = "pin",
       .help = "FEATURE@RANGE: use only such a version of it; may be repeated",
       .refers_to = Referent::kFeature},
      {"lock", OptionType::kPath, "Load only the plugins in this lock file"},
      {"verbose", OptionType::kBoolean, "Also log debug messages"},
      {"quiet", OptionType::kBoolean, "Log only errors"},
      {"help", OptionType::kBoolean, "Show help"}};
  return kOptions;
}

Json CheckValue(const Option& option, const Value& value) {
  Require(!Contains(value.text, '\0'), "the value holds a zero byte");
  const std::optional<Json> typed = ParseAs(option.type, value.text);
  if (!typed) {
    Fail(GS_INVALID_ARGUMENT, "expected ", Expectation(option.type), ", not ", Quote(value.text));
  }
  const auto is_chosen = [&](const std::string& choice) {
    return ParseAs(option.type, choice) == typed;
  };
  if (!option.choices.empty() && std::ranges::none_of(option.choices, is_chosen)) {
    Fail(GS_INVALID_ARGUMENT, Quote(value.text), " is not a choice",
         Suggest(value.text, option.choices));
  }
  if (typed->is_number()) {
    const auto number = typed->get<double>();
    Require(number >= option.minimum.value_or(number) && number <= option.maximum.value_or(number),
            "must be ", option.Range(), ", not ", value.text);
  }
  return option.type == OptionType::kPath ? Json(CheckPath(option, value)) : *typed;
}

size_t LabelLength(const Option& option, std::string_view text) {
  const size_t equals = text.find('=');
  if (!option.labelled || equals == std::string::npos) return 0;
  return text.starts_with('/') || text.starts_with('.') ? 0 : equals + 1;
}

Json CheckOptions(const std::string& step, const std::vector<Option>& schema,
                  const Invocation& invocation, const FurtherCheck& further) {
  Mistakes mistakes;
  const Strings names = Collect(schema, &Option::name);
  Strings misspelt;  // These are not reported as missing too.
  for (const Argument& argument : invocation.arguments) {
    if (Contains(names, argument.name)) continue;
    mistakes.Try([&] {
      misspelt.push_back(NearMiss(argument.name, names).value_or(""));
      At(argument.place, [&] {
        Fail(GS_INVALID_ARGUMENT, step, " has no option ", Quote(argument.name),
             Suggest(argument.name, names));
      });
    });
  }

  Json options = Json::object();
  for (const Option& option : schema) {
    mistakes.Try([&] {
      const Argument* given = FindNamed(invocation.arguments, option.name);
      if (given != nullptr && !given->values.empty()) {
        options[option.name] = CheckValues(option, *given, invocation.spelling, further);
      } else if (!option.defaults.empty()) {
        const Argument fallback = ArgumentOfTexts(option.name, option.defaults);
        options[option.name] = CheckValues(option, fallback, invocation.spelling, further);
      } else if (option.required && !Contains(misspelt, option.name)) {
        At(invocation.place,
           [&] { Fail(GS_INVALID_ARGUMENT, step, " needs ", Spell(option, invocation.spelling)); });
      }
    });
  }
  mistakes.ThrowIfAny();
  return options;
}

Strings TextsOfJson(const Option& option, const Json& json) {
  const auto text_of = [&](const Json& value) {
    if (!HasJsonType(value, option.type)) {
      Fail(GS_INVALID_ARGUMENT, "expected ", Expectation(option.type), ", not the JSON ",
           value.type_name(), " ", Quote(PlainText(value)));
    }
    return PlainText(value);
  };
  if (json.is_null()) return {};
  return json.is_array() ? Collect(json, text_of) : Strings{text_of(json)};
}

Invocation InvocationOfJson(const std::vector<Option>& schema, const Json& object) {
  Invocation invocation;
  for (const auto& item : object.items()) {
    Strings texts;
    if (const Option* option = FindNamed(schema, item.key())) {
      texts = WithContext([&] { return TextsOfJson(*option, item.value()); },
                          Spell(*option, Spelling::kKey));
    }
    invocation.arguments.push_back(ArgumentOfTexts(item.key(), texts));
  }
  return invocation;
}

}  // namespace gs::framework
