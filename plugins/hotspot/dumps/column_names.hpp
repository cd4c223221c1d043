// What the names in a table's header say about their columns.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gs::hotspot {

// These pass over case, punctuation and endings such as _id and _idx.
bool IsLayerName(std::string_view name);
bool IsExpertName(std::string_view name);
bool IsSlotName(std::string_view name);
bool IsTimeName(std::string_view name);   // A step or the like, which makes a window.
bool IsRoundName(std::string_view name);  // A step, a rank or whatever else may repeat the layers.
bool IsCountName(std::string_view name);
bool IsTokensName(std::string_view name);  // Its tokens may be an expert's, or a whole batch's.
bool IsAmountName(std::string_view name);  // Vague: the load, if no other column can be.
bool IsTokenName(std::string_view name);   // Which token a row is about.
bool IsRouterWeightName(std::string_view name);

// "Total", "mean" and the like.
bool IsSummaryName(std::string_view cell);

// The one whole number in a cell such as "3", "layer 3" or "model.layers.3.mlp".
std::optional<size_t> NumberInLabel(std::string_view cell);

// The positions of the names that stand for experts, in the experts' order. Where many are numbered
// alike, as in expert_0 and expert_1, no other is an expert. Throws if the names leave a doubt.
std::vector<size_t> FindExpertNames(std::span<const std::string> names);

}  // namespace gs::hotspot
