// The options of features that are not steps.
#include "steps/runtime_options.hpp"

#include <map>

#include "base/json.hpp"
#include "base/mistakes.hpp"
#include "gearshift/cpp/byte_order_mark.hpp"

namespace gs::framework {
namespace {

std::string_view WithoutBlanks(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text = WithoutUtf8Mark(text);
  const size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) + 1 - first);
}

// "toy." for backend.toy.
std::string OwnPrefix(const Feature& feature) {
  return feature.name.substr(feature.name.find('.') + 1) + '.';
}

}  // namespace

std::string RuntimeValue(const Option& option, std::string_view text) {
  text = WithoutBlanks(text);
  const bool is_digit = text == "0" || text == "1";
  if (text.empty() || (option.type == OptionType::kBoolean && is_digit)) return std::string(text);
  const Json value = CheckValue(option, {std::string(text)});
  if (value.is_boolean()) return value.get<bool>() ? "1" : "0";
  return PlainText(value);
}

RuntimeOptions::RuntimeOptions(const Catalog& catalog, const Feature& owner, std::string call)
    : catalog_(catalog), owner_(owner), call_(std::move(call)) {}

RuntimeOptions RuntimeOptions::Of(const Catalog& catalog, std::string_view owner) {
  const Strings parts = Split(owner, ':');
  return {catalog, *catalog.Choose(Requirement::Parse(parts[0])).feature,
          parts.size() > 1 ? parts[1] : ""};
}

std::vector<RuntimeOptions::Recipient> RuntimeOptions::RecipientsOf(const Feature& feature) const {
  std::vector<Recipient> recipients;
  for (const std::string& target : feature.passes_options_to) {
    if (Contains(target, '/')) {
      for (const Provider& offer : catalog_.Implementing(target)) {
        recipients.push_back({offer.feature, true});
      }
    } else if (const std::optional<Provider> offer = catalog_.Find(Requirement::Parse(target))) {
      recipients.push_back({offer->feature, false});
    }
  }
  return recipients;
}

template <typename Suits>
const Feature* RuntimeOptions::FirstRecipient(const Suits& suits) const {
  if (suits(Recipient{&owner_, false})) return &owner_;
  if (!call_.empty()) return nullptr;
  std::vector<const Feature*> reached = {&owner_};
  for (size_t i = 0; i < reached.size(); ++i) {
    for (const Recipient& recipient : RecipientsOf(*reached[i])) {
      if (Contains(reached, recipient.feature)) continue;
      if (suits(recipient)) return recipient.feature;
      reached.push_back(recipient.feature);
    }
  }
  return nullptr;
}

const Option* RuntimeOptions::Find(std::string_view name) const {
  const Feature* declarer = FirstRecipient([&](Recipient recipient) {
    const Option* option = FindNamed(recipient.feature->options, name);
    return option != nullptr && option->call == call_;
  });
  return declarer != nullptr ? FindNamed(declarer->options, name) : nullptr;
}

const RetiredOption* RuntimeOptions::FindRetired(std::string_view name) const {
  const Feature* declarer = FirstRecipient([&](Recipient recipient) {
    return FindNamed(recipient.feature->retired_options, name) != nullptr;
  });
  return declarer != nullptr ? FindNamed(declarer->retired_options, name) : nullptr;
}

// A feature that declares no options judges them itself. One of many gets only those with its name.
bool RuntimeOptions::GoesUnchecked(std::string_view name) const {
  const auto takes_it = [&](Recipient recipient) {
    const Feature& feature = *recipient.feature;
    if (!feature.options.empty() || !feature.passes_options_to.empty()) return false;
    return !recipient.is_one_of_many || name.starts_with(OwnPrefix(feature));
  };
  return FirstRecipient(takes_it) != nullptr;
}

void RuntimeOptions::FailToKnow(std::string_view name) const {
  if (const Option* other = FindNamed(owner_.options, name); other && !other->call.empty()) {
    Fail(GS_INVALID_ARGUMENT, "option ", Quote(name), " is only for the call ", other->call, " of ",
         owner_.name);
  }
  Strings valid;
  FirstRecipient([&](Recipient recipient) {
    for (const Option& option : recipient.feature->options) {
      if (option.call == call_) valid.push_back(option.name);
    }
    return false;
  });
  Fail(GS_INVALID_ARGUMENT, call_.empty() ? "" : StrCat("the call ", call_, " of "), owner_.name,
       " has no option ", Quote(name), Suggest(name, valid));
}

std::string RuntimeOptions::CheckOne(const Setting& setting) const {
  const std::string_view value = WithoutBlanks(setting.value);
  if (value.empty()) return "";
  if (const Option* option = Find(setting.name)) {
    return WithContext([&] { return RuntimeValue(*option, value); }, "option ",
                       Quote(setting.name));
  }
  if (const RetiredOption* retired = FindRetired(setting.name)) {
    retired->Refuse("option " + Quote(setting.name));
  }
  if (!GoesUnchecked(setting.name)) FailToKnow(setting.name);
  return std::string(value);
}

std::vector<Setting> RuntimeOptions::Check(const std::vector<Setting>& given) const {
  std::map<std::string, std::string> values;
  for (const auto& [name, value] : given) values[name] = value;
  Mistakes mistakes;
  for (auto& entry : values) {
    mistakes.Try([&] { entry.second = CheckOne({entry.first, entry.second}); });
  }
  mistakes.ThrowIfAny();

  for (const Option& option : owner_.options) {
    if (option.call != call_ || option.defaults.empty()) continue;
    std::string& value = values[option.name];
    if (value.empty()) value = RuntimeValue(option, option.defaults[0]);
  }
  std::vector<Setting> checked;
  for (const auto& [name, value] : values) {
    if (!value.empty()) checked.push_back({name, value});
  }
  return checked;
}

}  // namespace gs::framework
