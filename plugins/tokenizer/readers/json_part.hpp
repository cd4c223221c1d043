// A part of tokenizer.json that knows its place, so that every refusal names it.
#pragma once

#include <simdjson.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gearshift/cpp/error.hpp"

namespace gs::tokenizer {

class JsonPart {
 public:
  JsonPart(simdjson::dom::element element, std::string place)
      : element_(element), place_(std::move(place)) {}

  // Null counts as absent.
  std::optional<JsonPart> Find(std::string_view key) const {
    simdjson::dom::element member;
    if (As<simdjson::dom::object>("an object")[key].get(member) != 0 || member.is_null()) return {};
    return JsonPart(member, PlaceOf(key));
  }

  JsonPart operator[](std::string_view key) const {
    std::optional<JsonPart> member = Find(key);
    if (!member) Fail(GS_INVALID_ARGUMENT, PlaceOf(key), " is missing");
    return std::move(*member);
  }

  template <typename Type>
  Type As(std::string_view description) const {
    Type value{};
    Require(element_.get(value) == 0, place_.empty() ? "the file" : place_.c_str(), " must be ",
            description);
    return value;
  }

  bool is_text() const { return element_.is_string(); }
  bool is_list() const { return element_.is_array(); }
  std::string Text() const { return std::string(As<std::string_view>("a string")); }
  int64_t Integer() const { return As<int64_t>("an integer"); }

  bool Flag(std::string_view key, bool otherwise) const {
    const auto member = Find(key);
    return member ? member->As<bool>("true or false") : otherwise;
  }

  std::string Text(std::string_view key, std::string_view otherwise) const {
    const auto member = Find(key);
    return member ? member->Text() : std::string(otherwise);
  }

  int64_t Integer(std::string_view key, int64_t otherwise) const {
    const auto member = Find(key);
    return member ? member->Integer() : otherwise;
  }

  std::vector<JsonPart> Items() const {
    std::vector<JsonPart> items;
    for (const simdjson::dom::element item : As<simdjson::dom::array>("a list")) {
      items.emplace_back(item, StrCat(place_, '[', items.size(), ']'));
    }
    return items;
  }

  template <typename... Words>
  [[noreturn]] void Refuse(const Words&... what) const {
    Fail(GS_UNSUPPORTED, place_, ": ", what..., " is not supported");
  }

  const std::string& place() const { return place_; }

 private:
  std::string PlaceOf(std::string_view key) const {
    return StrCat(place_, place_.empty() ? "" : ".", key);
  }

  simdjson::dom::element element_;
  std::string place_;
};

}  // namespace gs::tokenizer
