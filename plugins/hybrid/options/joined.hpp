// Lists in messages: StrCat("gears ", Joined{gears, "; "}).
#pragma once

#include <string>
#include <string_view>

#include "gearshift/cpp/error.hpp"

namespace gs::hybrid {

template <typename Items>
struct Joined {
  Joined(const Items& all, std::string_view between) : items(all), separator(between) {}
  const Items& items;
  std::string_view separator;
};

template <typename Items>
void AppendTo(std::string& text, const Joined<Items>& joined) {
  std::string_view separator;
  for (const auto& item : joined.items) {
    text += StrCat(separator, item);
    separator = joined.separator;
  }
}

}  // namespace gs::hybrid
