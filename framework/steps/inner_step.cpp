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
    Require(!option.secret, option.Flag(), " cannot be given to a step inside another, since all ",
            "users could read it in that step's command line");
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

std::vector<StepUse> WithInnerSteps(const Host& host, const Feature& step, const Json& options) {
  std::vector<StepUse> steps = {{&step, options}};
  const Option* inner = InnerStepOption(step);
  const Strings words = inner != nullptr ? options.value(inner->name, Strings()) : Strings();
  for (size_t i = 0; i < words.size(); ++i) {
    if (!words[i].starts_with("--")) {
      steps.push_back(
          {host.FindStep(StrCat(words[i], '.', words.at(i + 1))).feature, Json::object()});
      ++i;
      continue;
    }
    for (const Option& option : steps.back().step->options) {
      const std::string flag = option.Flag() + '=';
      if (words[i].starts_with(flag)) {
        steps.back().options[option.name].push_back(words[i].substr(flag.size()));
      }
    }
  }
  return steps;
}

}  // namespace gs::framework
