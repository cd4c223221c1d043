// A JSON object of settings, which remembers the ones that were read.
#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <string_view>

#include "files/checkpoint.hpp"
#include "gearshift/cpp/error.hpp"
#include "gearshift/draft/architecture.h"

namespace gs::checkpoint {

class Settings {
 public:
  // `place` is what a message puts before a key, such as "rope_scaling/". A null has no settings.
  explicit Settings(Json given, std::string place = "");

  // They do not replace earlier ones.
  void AddDefaults(const Json& defaults);

  // Null if it is absent. A key may lead into lists and objects: "layer_types/3".
  const Json& Read(std::string_view key);
  bool Has(std::string_view key) { return !Read(key).is_null(); }

  // T is bool or std::string.
  template <typename T>
  T Get(std::string_view key, const T& fallback) {
    const Json& value = Read(key);
    if (value.is_null()) return fallback;
    constexpr bool kIsFlag = std::same_as<T, bool>;
    Require(kIsFlag ? value.is_boolean() : value.is_string(), Describe(key), " must be ",
            kIsFlag ? "true or false" : "text");
    return value.get<T>();
  }

  double Positive(std::string_view key);
  // The fallback stands for 0 too.
  double Positive(std::string_view key, double fallback);

  std::string Describe(std::string_view key) const { return StrCat("the setting ", place_, key); }

  // Both refuse a setting that was not read, unless it is off: null, false, 0 or empty.
  void RequireAllRead() const;
  // This lets one pass if its name does not speak of arithmetic, since configs hold all manner of
  // notes about training and other runtimes.
  void RequireArithmeticRead() const;

 private:
  void RefuseUnread(bool (*matters)(std::string_view key)) const;

  Json given_;
  std::map<std::string, Json, std::less<>> defaults_;
  std::set<std::string, std::less<>> read_;
  std::string place_;
};

gs_setting ToSetting(const Json& value);

}  // namespace gs::checkpoint
