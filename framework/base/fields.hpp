// Typed access to one object of a JSON file that the host reads: a manifest or a lock.
#pragma once

#include "base/json.hpp"
#include "base/text.hpp"
#include "gearshift/cpp/error.hpp"

namespace gs::framework {

class Fields {
 public:
  // An unknown key may come from a later release, so only one that looks like a slip is refused.
  Fields(const Json& object, std::initializer_list<std::string_view> keys) : object_(object) {
    Require(object.is_object(), "expected an object, not ", object.type_name());
    for (auto item = object.begin(); item != object.end(); ++item) {
      if (keys.size() == 0 || std::ranges::find(keys, item.key()) != keys.end()) continue;
      const Strings known(keys.begin(), keys.end());
      if (!NearMiss(item.key(), known)) continue;
      Fail(GS_INVALID_ARGUMENT, "unknown key ", Quote(item.key()), Suggest(item.key(), known));
    }
  }

  // JSON's null if the key is absent.
  const Json& operator[](const char* key) const {
    static const Json kAbsent;
    const auto found = object_.find(std::string_view(key));
    return found != object_.end() ? *found : kAbsent;
  }

  template <typename T>
  std::optional<T> Find(const char* key) const {
    const Json& value = (*this)[key];
    if (value.is_null()) return std::nullopt;
    const std::string_view wanted = Json(T()).type_name();
    if (value.type_name() != wanted) Fail(GS_INVALID_ARGUMENT, Quote(key), " must be a ", wanted);
    return value.get<T>();
  }

  bool Flag(const char* key) const { return Find<bool>(key).value_or(false); }
  std::string Text(const char* key) const { return Find<std::string>(key).value_or(""); }

  std::string RequiredText(const char* key) const {
    std::string text = Text(key);
    if (text.empty()) Fail(GS_INVALID_ARGUMENT, Quote(key), " is missing");
    return text;
  }

  template <typename Read>
  auto List(const char* key, const Read& read) const {
    const Json& list = (*this)[key];
    if (!list.is_null() && !list.is_array())
      Fail(GS_INVALID_ARGUMENT, Quote(key), " must be a list");
    std::vector<decltype(read(list))> items;
    items.reserve(list.size());
    for (size_t i = 0; i < list.size(); ++i) {
      items.push_back(WithContext([&] { return read(list[i]); }, key, '[', i, ']'));
    }
    return items;
  }

 private:
  const Json& object_;
};

}  // namespace gs::framework
