// hotspot show: every cell for programs, and the hottest ones for people.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "store/describe.hpp"
#include "store/input.hpp"
#include "store/steps.hpp"

namespace gs::hotspot {
namespace {

// The host holds a result as a tree, at several hundred bytes for each cell.
constexpr size_t kMaxShownCells = 1 << 20;
constexpr size_t kLayersInSummary = 5;

// A whole number has neither a point nor an exponent.
std::string ExactLoadText(double load) {
  return load == std::floor(load) ? fmt::format("{:.0f}", load) : fmt::format("{}", load);
}

std::string CellsJson(const Grid& grid) {
  std::string json = "[";
  for (size_t i = 0; i < grid.cells.size(); ++i) {
    const size_t column = i % grid.columns;
    fmt::format_to(std::back_inserter(json),
                   R"({}{{"layer":{},"column":{},"rank":{},"expert":{},"load":{}}})",
                   i == 0 ? "" : ",", i / grid.columns, column, grid.RankOf(column),
                   grid.cells[i].expert, ExactLoadText(grid.cells[i].load));
  }
  return json + "]";
}

struct RowPeak {
  size_t row = 0;
  size_t column = 0;
  double over_mean = 0;
};

// The hottest cell of each of the most uneven rows.
std::vector<RowPeak> HighestPeaks(const Grid& grid) {
  std::vector<RowPeak> peaks;
  for (size_t row = 0; row < grid.rows; ++row) {
    size_t hottest = 0;
    double sum = 0;
    for (size_t column = 0; column < grid.columns; ++column) {
      sum += grid.At(row, column).load;
      if (grid.At(row, column).load > grid.At(row, hottest).load) hottest = column;
    }
    if (sum == 0) continue;
    peaks.push_back(
        {row, hottest, grid.At(row, hottest).load / sum * static_cast<double>(grid.columns)});
  }
  std::ranges::sort(peaks, {},
                    [](const RowPeak& peak) { return std::pair(-peak.over_mean, peak.row); });
  peaks.resize(std::min(peaks.size(), kLayersInSummary));
  return peaks;
}

std::string PeaksTable(const Dataset& dataset, const Grid& grid) {
  const std::vector<RowPeak> peaks = HighestPeaks(grid);
  if (peaks.empty()) return "";
  const bool is_time = dataset.load && dataset.load->is_timed();
  const bool is_by_rank = dataset.load && dataset.load->kind == GS_COLUMNS_RANK_TIME;
  const bool has_ranks = is_by_rank || dataset.info.ranks * grid.slots_per_rank == grid.columns;
  Table table({">layer", ">rank", ">expert", is_time ? ">ns" : ">load", ">over the layer's mean"});
  for (const RowPeak& peak : peaks) {
    const Grid::Cell& cell = grid.At(peak.row, peak.column);
    table.AddRow({StrCat(peak.row), has_ranks ? StrCat(grid.RankOf(peak.column)) : "-",
                  is_by_rank || cell.expert < 0 ? "-" : StrCat(cell.expert),
                  ExactLoadText(std::round(cell.load * 100) / 100),
                  fmt::format("{:.2f}x", peak.over_mean)});
  }
  return "\nThe hottest cell of the most uneven layers:\n" + table.Text();
}

}  // namespace

void ShowStep(const StepCall& call) {
  const Input input(call.host(), call.Text("input"), Choice::From(call), StatedIn(call));
  const Dataset dataset = input.Select();
  WindowRange windows;
  if (call.Has("window")) {
    windows.begin = static_cast<size_t>(call.Integer("window"));
    windows.end = windows.begin + 1;
  }
  const Grid grid = input.GridOf(dataset, windows);
  RequireSupport(grid.cells.size() <= kMaxShownCells, input.path(), ": the grid has ",
                 grid.cells.size(), " cells, and show gives at most ", kMaxShownCells);

  SetResult(call, {{"label", dataset.label},
                   {"stage", dataset.stage},
                   {"windows", dataset.windows},
                   {"rows", grid.rows},
                   {"columns", grid.columns}});
  call.SetJson("cells", CellsJson(grid));
  call.SetSummary(StrCat(DatasetsTable({dataset}), PeaksTable(dataset, grid), "\n",
                         call.Has("window") ? StrCat("This is window ", windows.begin, ". ") : "",
                         "The grid is ", grid.rows, " x ", grid.columns,
                         "; --json prints every cell, and `hotspot report` draws them."));
}

}  // namespace gs::hotspot
