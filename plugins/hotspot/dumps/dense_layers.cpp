// For sources that have a row for every layer of the model, and zeros in those of dense layers.
#include "dumps/dense_layers.hpp"

#include <algorithm>

namespace gs::hotspot {
namespace {

bool HoldsLoad(std::span<const double> counts) {
  return std::ranges::any_of(counts, [](double count) { return count != 0; });
}

}  // namespace

std::vector<double> MoeRows(std::span<const double> matrix, size_t columns,
                            const LayerNumbering& numbering) {
  std::vector<double> rows;
  rows.reserve(numbering.numbers.size() * columns);
  for (const uint32_t layer : numbering.numbers) {
    const std::span<const double> row = matrix.subspan(layer * columns, columns);
    rows.insert(rows.end(), row.begin(), row.end());
  }
  return rows;
}

LayerNumbering FindLoadedLayers(const ExpertWindows& windows, const LoadSink& sink) {
  std::vector<bool> is_loaded(windows.layers);
  double visits = 0;
  windows.for_each([&](std::span<const double> matrix) {
    for (size_t layer = 0; layer < windows.layers; ++layer) {
      if (HoldsLoad(matrix.subspan(layer * windows.experts, windows.experts)))
        is_loaded[layer] = true;
    }
    sink.Progress(++visits / static_cast<double>(2 * windows.count));
  });
  LayerNumbering numbering{.numbers = {}, .total = windows.layers};
  for (uint32_t layer = 0; layer < windows.layers; ++layer) {
    if (is_loaded[layer]) numbering.numbers.push_back(layer);
  }
  Require(!numbering.numbers.empty(), "all counts of its ", windows.layers, " layers by ",
          windows.experts, " columns are zero; record again while the server handles requests");
  return numbering;
}

size_t SendLoadedWindows(const ExpertWindows& windows, const LayerNumbering& rows,
                         const LoadSink& sink) {
  size_t sent = 0;
  double visits = 0;
  windows.for_each([&](std::span<const double> matrix) {
    if (HoldsLoad(matrix)) {
      if (rows.numbers.empty()) {
        sink.AddWindow(matrix);
      } else {
        sink.AddWindow(MoeRows(matrix, windows.experts, rows));
      }
      ++sent;
    }
    sink.Progress(0.5 + ++visits / static_cast<double>(2 * windows.count));
  });
  return sent;
}

size_t StreamExpertLoad(const ExpertWindows& windows, const LoadSink& sink) {
  const LayerNumbering numbering = FindLoadedLayers(windows, sink);
  sink.BeginLoad({.layers = numbering.numbers.size(),
                  .columns = windows.experts,
                  .experts = windows.experts,
                  .numbering = numbering});
  return SendLoadedWindows(windows, numbering, sink);
}

}  // namespace gs::hotspot
