// The assignment problem, for gains that are mostly zero.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace gs::hotspot {

struct Gain {
  uint32_t column = 0;
  int32_t amount = 0;
};

// For each row of a square matrix, its entries above zero.
using GainMatrix = std::vector<std::vector<Gain>>;

struct Matching {
  std::vector<size_t> column_of_row;  // A permutation.
  int32_t total = 0;
};

// Gives each row a column of its own, with the highest total gain.
Matching BestMatching(const GainMatrix& gains);

}  // namespace gs::hotspot
