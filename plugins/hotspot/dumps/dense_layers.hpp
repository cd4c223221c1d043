// For sources that have a row for every layer of the model, and zeros in those of dense layers.
#pragma once

#include <span>
#include <vector>

#include "gearshift/cpp/expert_load.hpp"

namespace gs::hotspot {

// The rows that hold any load, in one or more [layers, columns] matrices that lie end to end.
// Throws if all is zero; the caller adds the file's name.
LayerNumbering FindMoeLayers(std::span<const double> matrices, size_t layers, size_t columns);

// Those rows of one matrix.
std::vector<double> MoeRows(std::span<const double> matrix, size_t columns,
                            const LayerNumbering& numbering);

// Begins a load whose columns are experts, and adds each matrix that is not all zero as a window.
void SendWithoutDenseLayers(std::span<const double> matrices, size_t layers, size_t experts,
                            const LoadSink& sink);

}  // namespace gs::hotspot
