// The rules for load and placements, whether they come from a reader or from a store's file.
#pragma once

#include <span>
#include <string_view>

#include "store/dataset.hpp"

namespace gs::hotspot {

inline constexpr size_t kMaxLayers = 4096;
inline constexpr size_t kMaxExperts = 65536;
inline constexpr size_t kMaxRanks = 65536;
inline constexpr size_t kMaxLabelBytes = 1024;

// From here on a double no longer holds every whole number.
inline constexpr double kLoadLimit = 0x1p53;

void CheckStage(std::string_view stage);
void CheckLabel(std::string_view label);

// The counts alone, which say how much may be read through a reader's pointers.
void CheckExtent(const gs_load_shape& shape);
void CheckExtent(const gs_placement& placement);

void CheckShape(const LoadShape& shape);
void CheckPlacement(const Placement& placement);
void CheckAgreement(const LoadShape& load, const Placement& placement);

// Adds a window to the sums so far, refusing a value that is no count and a sum that is not exact.
void AddCheckedWindow(std::span<const double> window, LoadMatrix& sums);

// Names the first of these experts that a layer leaves out. Empty if there is none.
std::string DescribeUnplacedExpert(const Placement& placement, size_t experts);

// The highest id, plus one.
size_t CountExperts(const Placement& placement);

}  // namespace gs::hotspot
