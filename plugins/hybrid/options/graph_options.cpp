// Reads a graph's options, and applies the rules that hold between them.
#include "options/graph_options.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <span>

#include "gearshift/cpp/suggest.hpp"
#include "options/joined.hpp"
#include "options/tokens.hpp"

namespace gs::hybrid {
namespace {

constexpr std::string_view kGearsOption = "gears";
constexpr std::string_view kBatchSizeOption = "ge.dynamicBatchSize";
constexpr std::string_view kImageSizeOption = "ge.dynamicImageSize";
constexpr std::string_view kShapeRangeOption = "input_shape_range";
constexpr std::string_view kInputFormatOption = "input_format";
constexpr std::string_view kNodeTypeOption = "ge.dynamicNodeType";
constexpr std::string_view kExternalWeightOption = "ge.externalWeight";
constexpr std::string_view kCacheKeyOption = "ge.graph_key";
constexpr std::string_view kCacheFolderOption = "ge.graph_compiler_cache_dir";

constexpr std::array kShapeOptions{kGearsOption,     kInputShapeOption, kDynamicDimsOption,
                                   kBatchSizeOption, kImageSizeOption,  kShapeRangeOption,
                                   kNodeTypeOption,  kInputFormatOption};
constexpr std::array kOtherOptions{kHybridModeOption, kExternalWeightOption, kCacheKeyOption,
                                   kCacheFolderOption};

std::string_view ValueOf(gs_options options, std::string_view name) {
  return Trim(FindOption(options, name));
}

// Empty if the option is absent.
std::string_view ReadChoice(gs_options options, std::string_view name,
                            std::initializer_list<std::string_view> choices) {
  const std::string_view value = ValueOf(options, name);
  Require(value.empty() || std::ranges::count(choices, value) > 0, name, ": ", Quoted{value},
          " is not ", Joined(choices, " or "));
  return value;
}

void CheckCacheOptions(gs_options options, const Warn& warn) {
  constexpr size_t kLongestKey = 128;
  const auto is_key_character = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '-';
  };
  const std::string_view key = ValueOf(options, kCacheKeyOption);
  Require(key.size() <= kLongestKey && std::ranges::all_of(key, is_key_character), kCacheKeyOption,
          ": ", Quoted{key}, " is not 1 to ", kLongestKey, " letters, digits, '_' or '-'");

  const std::string folder(ValueOf(options, kCacheFolderOption));
  struct stat found{};
  Require(folder.empty() || (stat(folder.c_str(), &found) == 0 && S_ISDIR(found.st_mode)),
          kCacheFolderOption, ": ", Quoted{folder}, " is not an existing directory");

  // It says how a cache stores weights. In memory they are always shared.
  ReadChoice(options, kExternalWeightOption, {"0", "1", "2"});
  if (key.empty() != folder.empty()) {
    warn(StrCat("caching is off: it needs both ", kCacheKeyOption, " and ", kCacheFolderOption));
  }
}

// A misspelt gear list would otherwise cost the gears in silence.
void WarnIfMisspelt(std::string_view name, const Warn& warn) {
  std::vector<std::string_view> known(kShapeOptions.begin(), kShapeOptions.end());
  known.insert(known.end(), kOtherOptions.begin(), kOtherOptions.end());
  if (std::ranges::count(known, name) > 0) return;
  const std::string suggestion = DidYouMean(name, known);
  if (name.starts_with("ge.") || !suggestion.empty()) {
    warn(StrCat("option ", Quoted{name}, " is unknown to the graph manager", suggestion));
  }
}

OptionList OptionsForLowering(gs_options options, const Warn& warn) {
  OptionList kept;
  for (const gs_option& option : std::span(options.items, options.count)) {
    Require(option.name != nullptr, "an option has no name");
    if (std::ranges::count(kShapeOptions, option.name) > 0) continue;
    WarnIfMisspelt(option.name, warn);
    kept.emplace_back(option.name, Trim(option.value != nullptr ? option.value : ""));
  }
  return kept;
}

// Empty if there is no gear list.
std::string_view FindGearOption(gs_options options) {
  std::string_view found;
  for (const std::string_view name :
       {kGearsOption, kDynamicDimsOption, kBatchSizeOption, kImageSizeOption, kShapeRangeOption}) {
    if (ValueOf(options, name).empty()) continue;
    Require(found.empty(), found, " and ", name, " cannot be used together");
    found = name;
  }
  return found == kShapeRangeOption ? "" : found;
}

void ReadShapes(gs_options options, const Warn& warn, GraphOptions& graph) {
  const std::string_view shapes = ValueOf(options, kInputShapeOption);
  const std::string_view ranges = ValueOf(options, kShapeRangeOption);
  if (!ranges.empty()) {
    if (!shapes.empty()) warn(StrCat(kInputShapeOption, " is ignored for ", kShapeRangeOption));
    graph.shape_option = kShapeRangeOption;
    graph.shapes = WithContext([&] { return ParseBracketedShapes(ranges); }, kShapeRangeOption);
  } else if (!shapes.empty()) {
    graph.shape_option = kInputShapeOption;
    graph.shapes = WithContext([&] { return ParseShapes(shapes); }, kInputShapeOption);
  }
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

GraphOptions ParseGraphOptions(gs_options options, const Warn& warn) {
  GraphOptions graph;
  graph.for_lowering = OptionsForLowering(options, warn);
  graph.fallback = ReadChoice(options, kHybridModeOption, {"0", "1"}) == "1";
  const bool channels_last = ReadChoice(options, kInputFormatOption, {"NCHW", "NHWC"}) == "NHWC";
  RequireSupport(ReadChoice(options, kNodeTypeOption, {"0", "1"}) != "0", kNodeTypeOption,
                 ": '0', for inputs from a dataset iterator, is not supported");
  CheckCacheOptions(options, warn);

  graph.gear_option = FindGearOption(options);
  ReadShapes(options, warn, graph);
  if (graph.gear_option.empty()) {
    Require(!graph.fallback, kHybridModeOption, ": '1' needs a gear list, such as ", kGearsOption,
            " or ", kDynamicDimsOption);
    return graph;
  }
  const std::string_view gears = ValueOf(options, graph.gear_option);
  WithContext([&] { ReadGears(gears, channels_last ? "NHWC" : "NCHW", graph); }, graph.gear_option);
  return graph;
}

}  // namespace gs::hybrid
