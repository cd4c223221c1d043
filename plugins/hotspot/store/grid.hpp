// The heat map's cells: a row for each of the model's layers, and a column for each slot.
#pragma once

#include <cstdint>
#include <vector>

#include "store/dataset.hpp"

namespace gs::hotspot {

struct Grid {
  struct Cell {
    int32_t expert = -1;  // -1 in dense and surplus rows.
    double load = 0;
  };

  size_t rows = 0;
  size_t columns = 0;
  size_t slots_per_rank = 0;  // Equal to columns where the ranks are unknown.
  std::vector<Cell> cells;    // Row-major.

  const Cell& At(size_t row, size_t column) const { return cells[row * columns + column]; }
  size_t RankOf(size_t column) const { return column / slots_per_rank; }
};

// load is in the source's columns, and empty if the dataset has none. Load by expert is laid out by
// the dataset's placement, if there is one, and split evenly among replicas.
Grid MakeGrid(const Dataset& dataset, const LoadMatrix& load);

}  // namespace gs::hotspot
