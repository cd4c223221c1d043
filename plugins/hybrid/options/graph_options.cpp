// Reads a graph's options, and applies the rules that hold between them.
#include "options/graph_options.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "options/joined.hpp"
#include "options/tokens.hpp"

namespace gs::hybrid {
namespace {

constexpr std::string_view kGearsOption = "gears";
constexpr std::string_view kBatchSizeOption = "ge.dynamicBatchSize";
constexpr std::string_view kImageSizeOption = "ge.dynamicImageSize";
constexpr std::string_view kInputFormatOption = "input_format";
constexpr std::string_view kHybridModeOption = "ge.compileHybridMode";
constexpr std::string_view kAutoGearsOption = "auto_gears";
constexpr std::string_view kAutoGearCountOption = "auto_gear_count";
constexpr std::string_view kAutoGearBytesOption = "auto_gear_bytes";

constexpr std::array kOwnOptions{kGearsOption,        kInputShapeOption, kDynamicDimsOption,
                                 kBatchSizeOption,    kImageSizeOption,  kInputFormatOption,
                                 kHybridModeOption,   kAutoGearsOption,  kAutoGearCountOption,
                                 kAutoGearBytesOption};

OptionList OptionsForLowering(gs_options options) {
  OptionList kept;
  for (const gs_option& option : std::span(options.items, options.count)) {
    if (std::ranges::count(kOwnOptions, option.name) == 0)
      kept.emplace_back(option.name, option.value);
  }
  return kept;
}

// Empty if there is no gear list.
std::string_view FindGearOption(gs_options options) {
  std::string_view found;
  for (const std::string_view name :
       {kGearsOption, kDynamicDimsOption, kBatchSizeOption, kImageSizeOption}) {
    if (FindOption(options, name).empty()) continue;
    Require(found.empty(), found, " and ", name, " cannot be used together");
    found = name;
  }
  return found;
}

std::vector<size_t> VariableAxes(const ShapeEntry& entry) {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < entry.extents.size(); ++axis) {
    if (entry.extents[axis].is_variable()) axes.push_back(axis);
  }
  return axes;
}

// Returns how many -1s there are.
size_t CheckShapesForGears(const std::vector<ShapeEntry>& shapes) {
  Require(!shapes.empty(), "a gear list needs ", kInputShapeOption);
  size_t variables = 0;
  for (const ShapeEntry& entry : shapes) {
    const std::string token = StrCat(entry);
    Require(!entry.name.empty(), Quoted{token}, " in ", kInputShapeOption,
            " has no colon; with a gear list, write NAME:SIZES");
    Require(std::ranges::count(entry.extents, Extent::Kind::kRange, &Extent::kind) == 0,
            Quoted{token}, " in ", kInputShapeOption,
            " has a range, which cannot be used with a gear list");
    variables += VariableAxes(entry).size();
  }
  Require(variables > 0, "a gear list needs a -1 in ", kInputShapeOption);
  return variables;
}

void RequireGroupLength(const std::vector<GearValues>& gears, size_t length,
                        std::string_view reason) {
  for (const GearValues& gear : gears) {
    Require(gear.size() == length, "gear ", Quoted{StrCat(Joined(gear, ","))}, " has ", gear.size(),
            " values but needs ", length, ", ", reason);
  }
}

// The batch and image forms give one group that serves every input with a -1.
std::vector<GearValues> RepeatForEachInput(const std::vector<GearValues>& groups,
                                           const std::vector<ShapeEntry>& shapes) {
  std::vector<GearValues> gears(groups.size());
  for (const ShapeEntry& entry : shapes) {
    if (VariableAxes(entry).empty()) continue;
    for (size_t gear = 0; gear < groups.size(); ++gear) {
      gears[gear].insert(gears[gear].end(), groups[gear].begin(), groups[gear].end());
    }
  }
  return gears;
}

std::vector<GearValues> ReadBatchGears(std::string_view text,
                                       const std::vector<ShapeEntry>& shapes) {
  for (const ShapeEntry& entry : shapes) {
    const std::vector<size_t> axes = VariableAxes(entry);
    Require(axes.empty() || axes.back() == 0, Quoted{StrCat(entry)}, " in ", kInputShapeOption,
            " may have -1 only as its first size");
  }
  return RepeatForEachInput(ParseGearSizes(text), shapes);
}

std::vector<GearValues> ReadImageGears(std::string_view text, const std::vector<ShapeEntry>& shapes,
                                       std::string_view format) {
  const std::vector<size_t> image_axes{format.find('H'), format.find('W')};
  for (const ShapeEntry& entry : shapes) {
    const std::vector<size_t> axes = VariableAxes(entry);
    Require(axes.empty() || (entry.extents.size() == format.size() && axes == image_axes),
            Quoted{StrCat(entry)}, " in ", kInputShapeOption,
            " must have rank 4, with -1 exactly at H and W of ", format);
  }
  const std::vector<GearValues> images = ParseGearGroups(text);
  RequireGroupLength(images, image_axes.size(), "a height and a width");
  return RepeatForEachInput(images, shapes);
}

void ReadGears(std::string_view text, std::string_view format, GraphOptions& graph) {
  if (graph.gear_option == kGearsOption) {
    Require(graph.shapes.empty(), "it cannot be used with ", kInputShapeOption,
            ", which goes with ", kDynamicDimsOption);
    graph.symbolic_gears = ParseSymbolicGears(text);
    return;
  }
  const size_t variables = CheckShapesForGears(graph.shapes);
  if (graph.gear_option == kBatchSizeOption) {
    graph.gears = ReadBatchGears(text, graph.shapes);
  } else if (graph.gear_option == kImageSizeOption) {
    graph.gears = ReadImageGears(text, graph.shapes, format);
  } else {
    graph.gears = ParseGearGroups(text);
    RequireGroupLength(graph.gears, variables, StrCat("one for each -1 in ", kInputShapeOption));
  }
}

}  // namespace

GraphOptions ParseGraphOptions(gs_options checked) {
  GraphOptions graph{.gear_option = FindGearOption(checked),
                     .fallback = SwitchOption(checked, kHybridModeOption),
                     .auto_gears = SwitchOption(checked, kAutoGearsOption),
                     .auto_gear_count = NumberOption<size_t>(checked, kAutoGearCountOption),
                     .auto_gear_bytes = NumberOption<size_t>(checked, kAutoGearBytesOption),
                     .for_lowering = OptionsForLowering(checked)};
  if (const std::string_view shapes = FindOption(checked, kInputShapeOption); !shapes.empty()) {
    graph.shape_option = kInputShapeOption;
    graph.shapes = WithContext([&] { return ParseShapes(shapes); }, kInputShapeOption);
  }
  if (graph.gear_option.empty()) return graph;
  const std::string_view gears = FindOption(checked, graph.gear_option);
  const std::string_view format = FindOption(checked, kInputFormatOption);
  WithContext([&] { ReadGears(gears, format, graph); }, graph.gear_option);
  return graph;
}

}  // namespace gs::hybrid
