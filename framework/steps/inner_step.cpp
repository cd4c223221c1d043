// A step that is the value of another step's option.
#include "steps/inner_step.hpp"

#include "gearshift/cpp/error.hpp"

namespace gs::framework {

const Option* InnerStepOption(const Feature& step) {
  const auto found = std::ranges::find(step.options, OptionType::kStep, &Option::type);
  return found != step.options.end() ? &*found : nullptr;
}

const Feature& FindInnerStep(const Host& host, std::string_view uses) {
  const Feature& step = *host.FindStep(uses).feature;
  RequireSupport(host.FindStep(step.name).feature == &step, uses,
                 " cannot run inside another step, since a command gets another version of it");
  return step;
}

Strings CommandWords(const Feature& step, const Json& options) {
  Strings words = Split(step.name, '.');
  Strings inner_words;
  for (const Option& option : step.options) {
    if (!options.contains(option.name)) continue;
    const Json& given = options.at(option.name);
    for (const Json& value : given.is_array() ? given : Json::array({given})) {
      if (option.type == OptionType::kStep) {
        inner_words.push_back(PlainText(value));
      } else {
        words.push_back(StrCat(option.Flag(), '=', PlainText(value)));
      }
    }
  }
  words.insert(words.end(), inner_words.begin(), inner_words.end());
  return words;
}

}  // namespace gs::framework
