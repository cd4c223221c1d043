// What a command line means.
#include "command/command_line.hpp"

#include <map>

#include "base/json.hpp"
#include "gearshift/cpp/error.hpp"

namespace gs::framework {
namespace {

using GivenValues = std::map<std::string, std::vector<Value>>;

// Positional options come first, so a repeated flag takes further words only when none is open.
const Option* OwnerOfBareWord(const std::vector<Option>& schema, const GivenValues& given,
                              const Option* last_flag) {
  for (const Option& option : schema) {
    if (option.positional && (option.repeated || !given.contains(option.name))) return &option;
  }
  return last_flag != nullptr && last_flag->repeated ? last_flag : nullptr;
}

}  // namespace

CommandLine::CommandLine(const Strings& arguments, const std::vector<Option>& schema,
                         std::vector<RetiredOption> retired)
    : schema_(schema), retired_(std::move(retired)), words_(ReadWords(arguments, schema)) {}

Strings CommandLine::ValuesOf(std::string_view option) const {
  Strings values;
  for (const Word& word : words_) {
    if (word.name == option) values.push_back(word.text);
  }
  return values;
}

bool CommandLine::IsSet(const char* boolean_option) const {
  const Strings values = ValuesOf(boolean_option);
  const auto check = [&] { return CheckValue({.type = OptionType::kBoolean}, {values.back()}); };
  return !values.empty() && WithContext(check, "--", boolean_option).get<bool>();
}

Strings CommandLine::LeadingWords() const {
  Strings leading;
  for (const Word& word : words_) {
    if (word.kind == Word::Kind::kUnknownFlag) break;
    if (word.kind == Word::Kind::kBare) leading.push_back(word.text);
  }
  return leading;
}

void CommandLine::RefuseUnknownFlags() const {
  const auto unknown = std::ranges::find(words_, Word::Kind::kUnknownFlag, &Word::kind);
  if (unknown == words_.end()) return;
  const std::string flag = Split(unknown->text, '=')[0];
  for (const RetiredOption& retired : retired_) {
    if (Option{retired.name}.Flag() == flag) retired.Refuse(flag);
  }
  Strings valid = Collect(schema_, &Option::Flag);
  for (const Option& option : CommonOptions()) valid.push_back(option.Flag());
  Fail(GS_INVALID_ARGUMENT, "unknown flag ", flag, Suggest(flag, valid));
}

Invocation CommandLine::ToInvocation(size_t name_length) const {
  RefuseUnknownFlags();
  GivenValues given;
  const Option* last_flag = nullptr;
  for (const Word& word : words_) {
    if (word.kind == Word::Kind::kOption) {
      last_flag = FindNamed(schema_, word.name);
      if (last_flag == nullptr) continue;
      if (last_flag->type == OptionType::kBoolean) given.erase(word.name);
      given[word.name].push_back({word.text});
    } else if (name_length > 0) {
      --name_length;
    } else if (const Option* owner = OwnerOfBareWord(schema_, given, last_flag)) {
      given[owner->name].push_back({word.text});
    } else {
      Fail(GS_INVALID_ARGUMENT, "unexpected argument ", Quote(word.text));
    }
  }
  Invocation invocation{.spelling = Spelling::kFlag};
  for (auto& [name, values] : given) invocation.arguments.push_back({name, "", std::move(values)});
  return invocation;
}

}  // namespace gs::framework
