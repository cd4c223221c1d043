// For sources that have a row for every layer of the model, and zeros in those of dense layers.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "gearshift/cpp/expert_load.hpp"

namespace gs::hotspot {

// The numbered rows of one matrix.
std::vector<double> MoeRows(std::span<const double> matrix, size_t columns,
                            const LayerNumbering& numbering);

using MatrixVisitor = std::function<void(std::span<const double>)>;

// Windows of [layers, experts] that can be gone through more than once.
struct ExpertWindows {
  size_t count = 0;
  size_t layers = 0;
  size_t experts = 0;
  std::function<void(const MatrixVisitor&)> for_each;
  bool has_window_axis = false;

  // Borrows matrices that lie end to end.
  static ExpertWindows Of(std::span<const double> matrices, size_t layers, size_t experts);
};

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
