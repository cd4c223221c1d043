// The options of features that are not steps. Each is declared in its owner's manifest alone, and
// is checked against that here, whoever gives it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "registry/catalog.hpp"

namespace gs::framework {

struct Setting {
  std::string name;
  std::string value;
};

class RuntimeOptions {
 public:
  // Without a call, it has the options of no call in particular, and those that are passed on.
  RuntimeOptions(const Catalog& catalog, const Feature& owner, std::string call = "");

  // Takes FEATURE[@VERSION][:CALL].
  static RuntimeOptions Of(const Catalog& catalog, std::string_view owner);

  // The settings in their one spelling, with the owner's defaults, or throws every mistake.
  std::vector<Setting> Check(const std::vector<Setting>& given) const;

  // Both are null if nothing declares the name.
  const Option* Find(std::string_view name) const;
  const RetiredOption* FindRetired(std::string_view name) const;

  // The value in its one spelling. Throws if the option is unknown, or the value does not suit it.
  std::string CheckOne(const Setting& setting) const;

 private:
  struct Recipient {
    const Feature* feature;
    bool is_one_of_many;  // It was reached through an interface, and not by its name.
  };

  // The first for which `suits` holds. Later ones are not looked for, so their manifests stay
  // unread.
  template <typename Suits>
  const Feature* FirstRecipient(const Suits& suits) const;
  std::vector<Recipient> RecipientsOf(const Feature& feature) const;
  bool GoesUnchecked(std::string_view name) const;
  [[noreturn]] void FailToKnow(std::string_view name) const;

  const Catalog& catalog_;
  const Feature& owner_;
  std::string call_;
};

// The value of a runtime option as its owner gets it. Throws if the text does not suit the option.
std::string RuntimeValue(const Option& option, std::string_view text);

}  // namespace gs::framework
