// A step that is the value of another step's option.
#include "steps/inner_step.hpp"

#include "gearshift/cpp/error.hpp"

namespace gs::framework {

const Option* InnerStepOption(const Feature& step) {
  const auto found = std::ranges::find(step.options, OptionType::kStep, &Option::type);
  return found != step.options.end() ? &*found : nullptr;
}

Strings CommandWords(const Host& host, const Feature& step, const Json& options) {
  Strings words = Split(step.name, '.');
  if (host.catalog().Providers(step.name).size() > 1) words[1] += "@=" + step.version.ToString();
  const auto& [pins, lock] = host.catalog().constraints();
  for (const auto& [name, range] : pins) words.push_back(StrCat("--pin=", name, '@', range.text()));
  if (lock) words.push_back("--lock=" + lock->path);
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
