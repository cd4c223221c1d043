// The placement that MindIE makes itself when it has spare slots and no map file.
#include "dumps/mindie_spares.hpp"

#include <cmath>
#include <numeric>

namespace gs::hotspot {
namespace {

double SumOfLastSlots(std::span<const double> layer, size_t slots) {
  double sum = 0;
  for (size_t last = slots - 1; last < layer.size(); last += slots) sum += layer[last];
  return sum;
}

}  // namespace

Placement MindieOwnPlacement(const LoadShape& shape, bool has_shared_slot) {
  Placement placement{.layers = shape.layers,
                      .ranks = shape.ranks,
                      .slots = shape.columns / shape.ranks,
                      .shared_ranks = shape.shared_ranks};
  const size_t own = shape.experts / shape.ranks;
  for (size_t cell = 0; cell < shape.cells(); ++cell) {
    const size_t slot = cell % placement.slots;
    const size_t first = cell % shape.columns / placement.slots * own;
    const bool is_shared = has_shared_slot && slot + 1 == placement.slots;
    const size_t routed = slot < own ? first + slot : first;
    placement.experts.push_back(static_cast<int32_t>(is_shared ? shape.experts : routed));
  }
  return placement;
}

bool ProvesSharedSlot(const LoadShape& shape, std::span<const double> load, size_t top_k) {
  // Without top_k, the first layer sets the ratio, and chance may match it in one more.
  const size_t layers_needed = top_k != 0 ? 1 : 3;
  auto ratio = static_cast<double>(top_k);
  size_t matching = 0;
  for (size_t layer = 0; layer < shape.layers; ++layer) {
    const std::span<const double> row = load.subspan(layer * shape.columns, shape.columns);
    const double shared = SumOfLastSlots(row, shape.columns / shape.ranks);
    const double routed = std::reduce(row.begin(), row.end()) - shared;
    if (shared + routed == 0) continue;
    if (shared == 0) return false;
    if (ratio == 0) ratio = std::round(routed / shared);
    if (std::abs(routed - ratio * shared) >= 0.01 * routed) return false;
    ++matching;
  }
  return matching >= layers_needed;
}

bool SuggestsSharedSlot(const LoadShape& shape, std::span<const double> load) {
  const size_t slots = shape.columns / shape.ranks;
  double from_mean = 0;
  double from_first = 0;
  for (size_t layer = 0; layer < shape.layers; ++layer) {
    const std::span<const double> row = load.subspan(layer * shape.columns, shape.columns);
    const double mean = SumOfLastSlots(row, slots) / static_cast<double>(shape.ranks);
    for (size_t first = 0; first < row.size(); first += slots) {
      from_mean += std::abs(row[first + slots - 1] - mean);
      from_first += std::abs(row[first + slots - 1] - row[first]);
    }
  }
  return from_mean < from_first;
}

}  // namespace gs::hotspot
