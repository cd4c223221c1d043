// The heat map's cells.
#include "store/grid.hpp"

namespace gs::hotspot {
namespace {

Grid BlankGrid(const Dataset& dataset) {
  Grid grid{.rows = dataset.info.total_layers, .columns = dataset.info.experts};
  if (dataset.placement) {
    grid.columns = dataset.placement->ranks * dataset.placement->slots;
  } else if (dataset.load) {
    grid.columns = dataset.load->columns;
  }
  Require(grid.rows > 0 && grid.columns > 0,
          "nothing is imported, and a blank grid needs both --layers and --experts from "
          "`hotspot model-info`");
  Require(grid.rows * grid.columns <= GS_MAX_LOAD_CELLS, "a grid of ", grid.rows, " by ",
          grid.columns, " is over the limit of ", GS_MAX_LOAD_CELLS, " cells");
  const size_t ranks = dataset.info.ranks;
  grid.slots_per_rank =
      ranks > 0 && grid.columns % ranks == 0 ? grid.columns / ranks : grid.columns;
  grid.cells.resize(grid.rows * grid.columns);
  return grid;
}

void SplitAmongReplicas(std::span<const double> by_expert, std::span<Grid::Cell> row) {
  const auto is_routed = [&](const Grid::Cell& cell) {
    return static_cast<size_t>(cell.expert) < by_expert.size();
  };
  std::vector<int> replicas(by_expert.size());
  for (const Grid::Cell& cell : row) {
    if (is_routed(cell)) ++replicas[cell.expert];
  }
  for (Grid::Cell& cell : row) {
    if (is_routed(cell)) cell.load = by_expert[cell.expert] / replicas[cell.expert];
  }
}

}  // namespace

Grid MakeGrid(const Dataset& dataset, const LoadMatrix& load) {
  Grid grid = BlankGrid(dataset);
  const std::vector<uint32_t> moe_rows = dataset.info.MoeRows();
  for (size_t layer = 0; layer < moe_rows.size(); ++layer) {
    const auto row = std::span(grid.cells).subspan(moe_rows[layer] * grid.columns, grid.columns);
    for (size_t slot = 0; slot < row.size(); ++slot) {
      row[slot].expert = dataset.ExpertInSlot(layer, slot);
    }
    if (!dataset.load) continue;
    if (dataset.load->kind == GS_COLUMNS_EXPERTS) {
      SplitAmongReplicas(load.Layer(layer), row);
    } else {
      for (size_t slot = 0; slot < row.size(); ++slot) row[slot].load = load.Layer(layer)[slot];
    }
  }
  return grid;
}

}  // namespace gs::hotspot
