// The grammar of shapes and gear lists. Nothing here knows a model.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace gs::hybrid {

inline constexpr size_t kMaxGears = 100;

// The sizes that one axis may have, both ends included. By default, any.
struct Extent {
  enum class Kind { kVariable, kFixed, kRange };  // Written -1, 8 and 1~8.

  Kind kind = Kind::kVariable;
  int64_t low = 0;
  int64_t high = std::numeric_limits<int64_t>::max();

  static Extent Fixed(int64_t size) { return {Kind::kFixed, size, size}; }
  bool is_variable() const { return kind == Kind::kVariable; }
  bool Contains(int64_t size) const { return low <= size && size <= high; }
  bool operator==(const Extent&) const = default;
};
using Extents = std::vector<Extent>;

struct ShapeEntry {
  std::string name;  // Empty in every entry if they follow the model's input order.
  Extents extents;
  bool operator==(const ShapeEntry&) const = default;
};

struct SymbolValue {
  std::string symbol;
  int64_t value = 0;
  bool operator==(const SymbolValue&) const = default;
};

// In place of a size, past the last axis that a gear gives to an input of any rank.
inline constexpr int64_t kAbsentAxis = -1;

using GearValues = std::vector<int64_t>;
using SymbolicGear = std::vector<SymbolValue>;

std::vector<ShapeEntry> ParseShapes(std::string_view text);           // x:1~8,-1;m:[4]
std::vector<GearValues> ParseGearGroups(std::string_view text);       // 1,16;4,32
std::vector<GearValues> ParseGearSizes(std::string_view text);        // 1,4
std::vector<SymbolicGear> ParseSymbolicGears(std::string_view text);  // batch=1;batch=4

// For messages, as they are written in options.
void AppendTo(std::string& text, const Extent& extent);
void AppendTo(std::string& text, const ShapeEntry& entry);
void AppendTo(std::string& text, const SymbolValue& assignment);

}  // namespace gs::hybrid
