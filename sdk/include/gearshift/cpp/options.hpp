// The options of a feature. Its manifest declares them, and the host checks them.
//
//   const gs::OptionList checked = gs::CheckedOptions(host, "profile.profiler@1", given);
//   const auto limit = gs::NumberOption<size_t>(gs::OptionView(checked).get(), "max_events");
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gearshift/cpp/host.hpp"
#include "gearshift/cpp/numbers.hpp"
#include "gearshift/cpp/step.hpp"

namespace gs {

using OptionList = std::vector<std::pair<std::string, std::string>>;

// Shows a list, which must outlive it, as gs_options.
class OptionView {
 public:
  explicit OptionView(const OptionList& list) {
    for (const auto& [name, value] : list) items_.push_back({name.c_str(), value.c_str()});
  }
  gs_options get() const { return {items_.data(), items_.size()}; }

 private:
  std::vector<gs_option> items_;
};

// The given options and the owner's defaults, as gs_host.check_options spells them.
inline OptionList CheckedOptions(Host host, const std::string& owner, gs_options given = {}) {
  const gs_host* table = host.table();
  RequireSupport(GS_HAS(gs_host, table, check_options), owner,
                 " needs a later Gearshift than this one");
  OptionList checked;
  const auto keep = [](void* list, const gs_option* option) noexcept {
    static_cast<OptionList*>(list)->emplace_back(option->name, option->value);
  };
  Check(table->check_options(table, owner.c_str(), given, keep, &checked));
  return checked;
}

// In a step: the options of a feature that the step's own have set, through their "sets".
inline OptionList OptionsFor(const StepCall& call, const char* feature) {
  OptionList options;
  for (const std::string& setting : call.Texts(feature)) {
    const size_t equals = setting.find('=');
    options.emplace_back(setting.substr(0, equals), setting.substr(equals + 1));
  }
  return options;
}

// The rest read options that have been checked.

inline bool SwitchOption(gs_options checked, std::string_view name) {
  return FindOption(checked, name) == "1";
}

template <typename Number>
std::optional<Number> OptionalNumber(gs_options checked, std::string_view name) {
  return NumberFromText<Number>(FindOption(checked, name));
}

// For an option that has a default.
template <typename Number>
Number NumberOption(gs_options checked, std::string_view name) {
  if (const std::optional<Number> number = OptionalNumber<Number>(checked, name)) return *number;
  Fail(GS_INTERNAL, "option ", name, " has no value, and its manifest gives it no default");
}

}  // namespace gs
