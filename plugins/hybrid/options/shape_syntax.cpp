// Parses shapes and gear lists.
#include "options/shape_syntax.hpp"

#include <algorithm>

#include "gearshift/cpp/error.hpp"
#include "options/joined.hpp"
#include "options/tokens.hpp"

namespace gs::hybrid {
namespace {

constexpr size_t kAbsent = std::string_view::npos;

template <typename Parse>
auto ParseEach(const std::vector<std::string_view>& tokens, const Parse& parse) {
  std::vector<decltype(parse(std::string_view()))> items;
  items.reserve(tokens.size());
  for (const std::string_view token : tokens) items.push_back(parse(token));
  return items;
}

Extent ParseExtent(std::string_view token) {
  const size_t tilde = token.find('~');
  if (tilde == kAbsent) {
    const int64_t size = ParseInteger(token);
    Require(size >= -1, "size ", Quoted{token}, " is below -1");
    return size == -1 ? Extent() : Extent::Fixed(size);
  }
  const auto parse_end = [token](std::string_view end) {
    return WithContext([end] { return ParseInteger(Trim(end)); }, "range ", Quoted{token});
  };
  const int64_t low = parse_end(token.substr(0, tilde));
  const int64_t high = parse_end(token.substr(tilde + 1));
  Require(low >= 0 && high >= 0, "range ", Quoted{token}, " has a negative end");
  Require(low <= high, "range ", Quoted{token}, " starts above its end");
  return {Extent::Kind::kRange, low, high};
}

// In square brackets or not.
Extents ParseExtents(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  return ParseEach(Split(text, ','), ParseExtent);
}

// Brackets tell where an entry ends, so commas may join those: [1~8,3],[-1,4].
std::vector<ShapeEntry> ParseUnnamedEntries(std::string text) {
  bool after_brackets = false;
  for (char& character : text) {
    if (character == ',' && after_brackets) character = ';';
    if (character == '[' || character == ']' || character == ';') after_brackets = character == ']';
  }
  return ParseEach(Split(text, ';'), [](std::string_view token) {
    return WithContext([&] { return ShapeEntry{"", ParseExtents(token)}; }, Quoted{token},
                       " has no colon, so it is read as sizes");
  });
}

// Names may hold colons, so the last one ends them.
ShapeEntry ParseNamedEntry(std::string_view token) {
  const size_t colon = token.rfind(':');
  Require(colon != kAbsent, Quoted{token}, " has no colon; write NAME:SIZES");
  const std::string name(Trim(token.substr(0, colon)));
  Require(!name.empty(), Quoted{token}, " has an empty name");
  return WithContext([&] { return ShapeEntry{name, ParseExtents(Trim(token.substr(colon + 1)))}; },
                     "input ", Quoted{name});
}

int64_t ParseAtLeast(int64_t least, std::string_view token) {
  const int64_t value = ParseInteger(token);
  Require(value >= least, "value ", Quoted{token}, " is below ", least);
  return value;
}

int64_t ParseGearValue(std::string_view token) { return ParseAtLeast(1, token); }

SymbolValue ParseSymbolValue(std::string_view token) {
  const size_t equals = token.rfind('=');
  Require(equals != kAbsent, Quoted{token}, " has no '='; write NAME=SIZE");
  const std::string symbol(Trim(token.substr(0, equals)));
  Require(!symbol.empty(), Quoted{token}, " has an empty name");
  // A decoder's first step has a past of 0.
  return {symbol, ParseAtLeast(0, Trim(token.substr(equals + 1)))};
}

// Parses each gear's values, which are joined by commas.
template <typename ParseValue>
auto ParseGears(std::string_view text, char separator, const ParseValue& parse_value) {
  const std::vector<std::string_view> gears = Split(text, separator);
  Require(gears.size() <= kMaxGears, "it has ", gears.size(), " gears, and at most ", kMaxGears,
          " are allowed");
  return ParseEach(gears, [&](std::string_view gear) {
    return WithContext([&] { return ParseEach(Split(gear, ','), parse_value); }, "gear ",
                       Quoted{gear});
  });
}

}  // namespace

std::vector<ShapeEntry> ParseShapes(std::string_view text) {
  // Either every entry has a name or none has.
  if (text.find(':') == kAbsent) return ParseUnnamedEntries(std::string(text));
  return ParseEach(Split(text, ';'), ParseNamedEntry);
}

std::vector<GearValues> ParseGearGroups(std::string_view text) {
  return ParseGears(text, ';', ParseGearValue);
}

std::vector<GearValues> ParseGearSizes(std::string_view text) {
  return ParseGears(text, ',', ParseGearValue);
}

std::vector<SymbolicGear> ParseSymbolicGears(std::string_view text) {
  return ParseGears(text, ';', ParseSymbolValue);
}

void AppendTo(std::string& text, const Extent& extent) {
  text += std::to_string(extent.is_variable() ? -1 : extent.low);
  if (extent.kind == Extent::Kind::kRange) text += StrCat('~', extent.high);
}

void AppendTo(std::string& text, const ShapeEntry& entry) {
  text += StrCat(entry.name, entry.name.empty() ? "" : ":", Joined(entry.extents, ","));
}

void AppendTo(std::string& text, const SymbolValue& assignment) {
  text += StrCat(assignment.symbol, '=', assignment.value);
}

}  // namespace gs::hybrid
