// A command line that ends in a second command.
#include "command/inner_command.hpp"

#include "command/command_line.hpp"
#include "gearshift/cpp/error.hpp"
#include "steps/inner_step.hpp"
#include "steps/step_settings.hpp"

namespace gs::framework {
namespace {

constexpr size_t kWordsInStepName = 2;

bool TakesValue(const std::vector<Option>& options, const std::string& word) {
  return std::ranges::any_of(options, [&](const Option& option) {
    return option.type != OptionType::kBoolean && option.Flag() == word;
  });
}

// The first bare word after the outer command's name.
Strings::const_iterator StartOfInnerCommand(const Feature& schema, const Strings& arguments) {
  size_t bare_words = 0;
  bool is_value = false;
  return std::ranges::find_if(arguments, [&](const std::string& word) {
    if (!is_value && !word.starts_with('-')) ++bare_words;
    is_value = TakesValue(schema.options, word) || TakesValue(CommonOptions(), word);
    return bare_words > kWordsInStepName;
  });
}

}  // namespace

Strings WithInnerCommandChecked(const Host& host, const Feature& schema, const Strings& arguments) {
  if (InnerStepOption(schema) == nullptr) return arguments;
  const auto start = StartOfInnerCommand(schema, arguments);
  const Strings inner(start, arguments.end());
  Strings outer(arguments.begin(), start);
  if (inner.empty()) return outer;
  const bool follows_dashes = std::erase(outer, "--") > 0;
  CommandLine(outer, schema.options).RefuseUnknownFlags();
  Require(inner.size() >= kWordsInStepName, "expected a step, such as `model infer`, not ",
          Quote(inner[0]));

  const Feature& step = *host.FindStep(StrCat(inner[0], '.', inner[1])).feature;
  const CommandLine line(WithInnerCommandChecked(host, step, inner), step.options,
                         step.retired_options);
  for (const Option& option : CommonOptions()) {
    for (const std::string& value : line.ValuesOf(option.name)) {
      // The host was made before these words were known for flags.
      Require(!follows_dashes || !Contains(Strings{"plugin_path", "pin", "lock"}, option.name),
              option.Flag(), " must stand before --");
      outer.push_back(StrCat(option.Flag(), '=', value));
    }
  }
  if (line.IsSet("help")) return outer;
  const Invocation invocation = line.ToInvocation(kWordsInStepName);
  const Strings words =
      CommandWords(host, step, CheckStepOptions(host.catalog(), step.name, step, invocation));
  outer.emplace_back("--");
  outer.insert(outer.end(), words.begin(), words.end());
  return outer;
}

}  // namespace gs::framework
