// What users tell about a model, and how it joins what was measured.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "store/dataset.hpp"

namespace gs::hotspot {

// A count that was not set is 0.
struct ModelSettings {
  std::optional<std::vector<uint32_t>> dense_layers;  // Ascending.
  size_t total_layers = 0;
  size_t experts = 0;

  bool empty() const { return !dense_layers && total_layers == 0 && experts == 0; }

  // These settings, with those that newer has in their place.
  ModelSettings With(const ModelSettings& newer) const;
};

// The key kAllLabels holds what applies unless a label has its own.
using SettingsByLabel = std::map<std::string, ModelSettings>;
inline constexpr const char* kAllLabels = "";

ModelSettings SettingsFor(const SettingsByLabel& settings, const std::string& label);

ModelInfo ResolveModelInfo(const Dataset& dataset, const ModelSettings& settings);

// Refuses a change that contradicts the dataset, or the settings that result from it.
void CheckChange(const ModelSettings& change, const ModelSettings& result, const Dataset& dataset);

// Reads lists such as "0,2", "0-2,5" and "none".
std::vector<uint32_t> ParseLayerLists(const std::vector<std::string>& lists);

// The reverse, with ranges where they are shorter.
std::string FormatLayerList(const std::vector<uint32_t>& layers);

}  // namespace gs::hotspot
