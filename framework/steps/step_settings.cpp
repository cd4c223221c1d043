// A step's options that stand for runtime options of another feature.
#include "steps/step_settings.hpp"

#include "base/mistakes.hpp"
#include "steps/runtime_options.hpp"

namespace gs::framework {
namespace {

// Nothing if the feature is missing. The step says so if it comes to need it.
std::optional<RuntimeOptions> OptionsSetBy(const Catalog& catalog, const Option& option) {
  if (option.sets.feature.empty()) return std::nullopt;
  const std::optional<Provider> owner = catalog.Find({option.sets.feature});
  if (!owner) return std::nullopt;
  return RuntimeOptions(catalog, *owner->feature);
}

std::optional<Setting> SplitSetting(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos || equals == 0) return std::nullopt;
  return Setting{text.substr(0, equals), text.substr(equals + 1)};
}

void CheckSetting(const Catalog& catalog, const Option& option, const Value& value) {
  const std::optional<RuntimeOptions> owner = OptionsSetBy(catalog, option);
  if (!owner) return;
  if (option.sets.is_any()) {
    const std::optional<Setting> setting = SplitSetting(value.text);
    if (!setting) Fail(GS_INVALID_ARGUMENT, Quote(value.text), " should be NAME=VALUE");
    owner->CheckOne(*setting);
  } else if (const Option* target = owner->Find(option.sets.name)) {
    RuntimeValue(*target, value.text);
  }
}

Strings SettingsOf(const Option& option, const Json& given) {
  Strings values = Collect(given.is_array() ? given : Json::array({given}), PlainText);
  const OptionLink& sets = option.sets;
  if (sets.is_any()) return values;
  if (!given.is_boolean()) return {StrCat(sets.name, '=', Join(values, sets.joined_by))};
  if (!given.get<bool>()) return {};
  return {StrCat(sets.name, '=', sets.value)};
}

// The old spellings overrode the others, so what they become goes last.
void ReplaceRetiredSettings(const RuntimeOptions& owner, std::vector<Value>& values) {
  std::vector<Value> kept;
  std::vector<Value> replaced;
  for (Value& value : values) {
    const std::optional<Setting> setting = value.pending ? std::nullopt : SplitSetting(value.text);
    const RetiredOption* retired = setting ? owner.FindRetired(setting->name) : nullptr;
    if (!setting || retired == nullptr) {
      kept.push_back(value);
      continue;
    }
    if (retired->becomes.empty()) continue;
    if (!Contains(retired->becomes, '=')) {
      value.text = StrCat(retired->becomes, '=', setting->value);
    } else {
      const auto read = [&] {
        return RuntimeValue({.type = OptionType::kBoolean}, setting->value);
      };
      if (At(value.place, read) != "1") continue;
      value.text = retired->becomes;
    }
    replaced.push_back(value);
  }
  kept.insert(kept.end(), replaced.begin(), replaced.end());
  values = std::move(kept);
}

}  // namespace

Json CheckStepOptions(const Catalog& catalog, const std::string& name, const Feature& step,
                      const Invocation& invocation) {
  for (const Argument& argument : invocation.arguments) {
    if (const RetiredOption* retired = FindNamed(step.retired_options, argument.name)) {
      At(argument.place, [&] { retired->Refuse("option " + Quote(argument.name)); });
    }
  }
  const auto check_setting = [&](const Option& option, const Value& value) {
    CheckSetting(catalog, option, value);
  };
  return CheckOptions(name, step.options, invocation, check_setting);
}

Json WithSettings(const Feature& step, Json options) {
  // The last of two settings wins, and that should be the one that the user spelt out.
  for (const bool is_any : {false, true}) {
    for (const Option& option : step.options) {
      const OptionLink& sets = option.sets;
      if (sets.feature.empty() || sets.is_any() != is_any || !options.contains(option.name)) {
        continue;
      }
      for (const std::string& setting : SettingsOf(option, options.at(option.name))) {
        options[sets.feature].push_back(setting);
      }
    }
  }
  return options;
}

Feature Described(const Catalog& catalog, Feature step) {
  for (Option& option : step.options) {
    if (option.sets.is_any()) continue;
    const std::optional<RuntimeOptions> owner = OptionsSetBy(catalog, option);
    const Option* target = owner ? owner->Find(option.sets.name) : nullptr;
    if (target == nullptr) continue;
    if (option.help.empty()) option.help = target->help;
    if (option.type == OptionType::kBoolean) continue;
    if (option.choices.empty()) option.choices = target->choices;
    if (option.defaults.empty()) option.defaults = target->defaults;
    if (!option.minimum) option.minimum = target->minimum;
    if (!option.maximum) option.maximum = target->maximum;
  }
  return step;
}

void ReplaceRetiredOptions(const Catalog& catalog, const Feature& step, Invocation& invocation) {
  std::vector<Argument>& arguments = invocation.arguments;
  for (const RetiredOption& retired : step.retired_options) {
    const auto old = std::ranges::find(arguments, retired.name, &Argument::name);
    if (old == arguments.end()) continue;
    Argument renamed{retired.becomes, old->place, old->values};
    arguments.erase(old);
    if (renamed.name.empty() || renamed.values.empty()) continue;
    std::erase_if(arguments, [&](const Argument& other) { return other.name == renamed.name; });
    arguments.push_back(std::move(renamed));
  }
  for (Argument& argument : arguments) {
    const Option* option = FindNamed(step.options, argument.name);
    if (option == nullptr || !option->sets.is_any()) continue;
    if (const std::optional<RuntimeOptions> owner = OptionsSetBy(catalog, *option)) {
      ReplaceRetiredSettings(*owner, argument.values);
    }
  }
}

}  // namespace gs::framework
