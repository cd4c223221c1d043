// Pieces of messages: lists, quotations and the name that the user probably meant.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gs::framework {

using Strings = std::vector<std::string>;

template <typename Range, typename Value>
bool Contains(const Range& range, const Value& value) {
  return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

// The text that `text_of`, a function or a member, gives for each item.
template <typename Range, typename TextOf>
Strings Collect(const Range& items, const TextOf& text_of) {
  Strings texts;
  texts.reserve(std::size(items));
  for (const auto& item : items) texts.emplace_back(std::invoke(text_of, item));
  return texts;
}

// The first item whose member `name` is name, or null.
template <typename Item>
const Item* FindNamed(const std::vector<Item>& items, std::string_view name) {
  const auto found = std::ranges::find(items, name, &Item::name);
  return found == items.end() ? nullptr : &*found;
}

std::string Join(const Strings& parts, std::string_view separator = ", ");
Strings Split(std::string_view text, char separator);
std::string Lowercase(std::string text);
std::string OneLine(std::string text);  // Control characters become spaces.
std::string ShortNumber(double number, int significant_digits = 15);

// Adds quotation marks, and shortens a long text.
std::string Quote(std::string_view text);

// A letter or an underscore, and then letters, digits, underscores and the characters in `also`.
bool IsName(std::string_view text, std::string_view also = "");

// The valid name that `name` could be a slip for.
std::optional<std::string> NearMiss(std::string_view name, const Strings& valid);

// The end of a message about an unknown name: its near miss, or else the nearest valid names.
std::string Suggest(std::string_view name, const Strings& valid);

}  // namespace gs::framework
