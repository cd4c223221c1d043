// A graph's options, checked as far as they can be without its model.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "gearshift/cpp/hybrid.hpp"
#include "options/shape_syntax.hpp"

namespace gs::hybrid {

inline constexpr std::string_view kInputShapeOption = "ge.inputShape";
inline constexpr std::string_view kDynamicDimsOption = "ge.dynamicDims";

using Warn = std::function<void(const std::string& message)>;

struct GraphOptions {
  // The options that gave the shapes and the gears, for messages. Empty if none did.
  std::string_view shape_option;
  std::string_view gear_option;

  std::vector<ShapeEntry> shapes;
  // Every numeric form ends up as one value for each -1 in shapes, left to right.
  std::vector<GearValues> gears;
  // Instead of shapes and gears, until there is a model to look the names up in.
  std::vector<SymbolicGear> symbolic_gears;

  bool fallback = false;
  bool auto_gears = false;
  size_t auto_gear_count = 0;
  size_t auto_gear_bytes = 0;
  OptionList for_lowering;  // All that is not the manager's own.
};

// The options have been checked against the manifest, and have their defaults.
GraphOptions ParseGraphOptions(gs_options checked);

}  // namespace gs::hybrid
