// For sources that have a row for every layer of the model, and zeros in those of dense layers.
#pragma once

#include <span>
#include <vector>

#include "arrays/expert_windows.hpp"
#include "gearshift/cpp/expert_load.hpp"

namespace gs::hotspot {

// The numbered rows of one matrix.
std::vector<double> MoeRows(std::span<const double> matrix, size_t columns,
                            const LayerNumbering& numbering);

// The rows that hold any load. Throws if all is zero; the caller adds the file's name.
LayerNumbering FindLoadedLayers(const ExpertWindows& windows, const LoadSink& sink);

// Sends the windows that are not all zero, and returns their number. Of each it sends the numbered
// rows, or all if none is numbered.
size_t SendLoadedWindows(const ExpertWindows& windows, const LayerNumbering& rows,
                         const LoadSink& sink);

// Leaves out the layers (dense ones) and the windows that are all zero, and holds one window at a
// time. Returns the number of windows sent.
size_t StreamExpertLoad(const ExpertWindows& windows, const LoadSink& sink);

}  // namespace gs::hotspot
