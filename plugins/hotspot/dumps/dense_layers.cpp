// For sources that have a row for every layer of the model, and zeros in those of dense layers.
#include "dumps/dense_layers.hpp"

#include <algorithm>

namespace gs::hotspot {
namespace {

bool HoldsLoad(std::span<const double> counts) {
  return std::ranges::any_of(counts, [](double count) { return count != 0; });
}

}  // namespace

LayerNumbering FindMoeLayers(std::span<const double> matrices, size_t layers, size_t columns) {
  LayerNumbering numbering{.numbers = {}, .total = layers};
  for (size_t layer = 0; layer < layers; ++layer) {
    for (size_t start = layer * columns; start < matrices.size(); start += layers * columns) {
      if (HoldsLoad(matrices.subspan(start, columns))) {
        numbering.numbers.push_back(static_cast<uint32_t>(layer));
        break;
      }
    }
  }
  Require(!numbering.numbers.empty(), "all counts of its ", layers, " layers by ", columns,
          " columns are zero; record again while the server handles requests");
  return numbering;
}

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

size_t StreamExpertLoad(const ExpertWindows& windows, const LoadSink& sink) {
  double visits = 0;
  const auto advance = [&] { sink.Progress(++visits / static_cast<double>(2 * windows.count)); };

  std::vector<double> sums(windows.layers * windows.experts);
  windows.for_each([&](std::span<const double> matrix) {
    std::ranges::transform(sums, matrix, sums.begin(), std::plus());
    advance();
  });
  const LayerNumbering numbering = FindMoeLayers(sums, windows.layers, windows.experts);
  sink.BeginLoad({.layers = numbering.numbers.size(),
                  .columns = windows.experts,
                  .experts = windows.experts,
                  .numbering = numbering});

  size_t sent = 0;
  windows.for_each([&](std::span<const double> matrix) {
    if (HoldsLoad(matrix)) {
      sink.AddWindow(MoeRows(matrix, windows.experts, numbering));
      ++sent;
    }
    advance();
  });
  return sent;
}

}  // namespace gs::hotspot
