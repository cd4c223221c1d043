// Reads the ranks of a MindIE stage side by side, and turns their running totals into windows.
#include "dumps/mindie_snapshots.hpp"

#include <algorithm>
#include <functional>

#include "dumps/folder_search.hpp"
#include "dumps/readers.hpp"
#include "gearshift/io/files.hpp"

namespace gs::hotspot {
namespace {

constexpr size_t kAllRanksBufferBytes = size_t{32} << 20;
constexpr size_t kSmallestChunkBytes = 2048;
constexpr size_t kMostGuessedRows = 256;
constexpr size_t kConvincingRises = 24;  // Chance gives so many with no fall once in 2^24.

size_t CountRemainingRows(CountTable& table) {
  size_t rows = 0;
  for (std::vector<double> row; table.AppendRow(row, /*may_be_cut=*/true); row.clear()) ++rows;
  return rows;
}

// A first row 0,1,2,... is pandas' header if the file has one row too many.
CountTable OpenRankFile(const std::string& path, size_t chunk_bytes, size_t rows_per_snapshot) {
  CountTable table(path, chunk_bytes, NumberedHeader::kUnlikely);
  if (table.may_have_header() && rows_per_snapshot > 1) {
    CountTable copy = table;
    if (const size_t rows = CountRemainingRows(copy); rows > 1 && rows % rows_per_snapshot == 1) {
      return {path, chunk_bytes, NumberedHeader::kLikely};
    }
  }
  return table;
}

}  // namespace

SnapshotStream::SnapshotStream(std::span<const std::string> rank_files, size_t rows_per_snapshot,
                               const LoadSink& sink)
    : sink_(sink), rows_per_snapshot_(rows_per_snapshot) {
  const size_t chunk_bytes =
      std::clamp(kAllRanksBufferBytes / rank_files.size(), kSmallestChunkBytes, kCsvChunkBytes);
  ranks_.reserve(rank_files.size());
  for (const std::string& path : rank_files) {
    ranks_.push_back({OpenRankFile(path, chunk_bytes, rows_per_snapshot), {}, {}});
    const size_t columns = ranks_.back().table.columns();
    Require(columns == slots(), path, ": it has ", columns, " columns, but ", rank_files.front(),
            " has ", slots(), "; all routed ranks must have the same number of slots",
            slots() == 1 ? ". Does model_gen_config.json give num_dangling_shared_experts?" : "");
  }
  ReadFirstSnapshot();
}

SnapshotStream SnapshotStream::OfUnknownLayers(std::span<const std::string> rank_files,
                                               const LoadSink& sink) {
  SnapshotStream head(rank_files, 2 * kMostGuessedRows, sink);
  if (const size_t rows = head.RowsOfRunningTotals(); rows != 0) return {rank_files, rows, sink};
  head.rows_per_snapshot_ = 0;
  head.ReadFirstSnapshot();
  return head;
}

// Goes on from where an earlier call stopped.
void SnapshotStream::ReadFirstSnapshot() {
  const size_t most_rows = rows_per_snapshot_ != 0 ? rows_per_snapshot_ : SIZE_MAX;
  for (Rank& rank : ranks_) {
    const std::string& path = rank.table.lines().path();
    while (rank.rows_read < most_rows && rank.table.AppendRow(rank.current)) {
      ++rank.rows_read;
      Require(rank.current.size() * ranks() <= GS_MAX_LOAD_CELLS, path,
              ": a snapshot of all ranks may have at most ", GS_MAX_LOAD_CELLS, " counts");
    }
    Require(rank.rows_read > 0, path, ": the file holds no row of counts");
    layers_ = ranks_.front().rows_read;
    Require(rank.rows_read == layers_, path, ": its first snapshot has ", rank.rows_read,
            " rows, but that of ", ranks_.front().table.lines().path(), " has ", layers_);
  }
}

std::vector<double> SnapshotStream::FirstWindow() const {
  std::vector<double> window(layers_ * ranks() * slots());
  FillWindow(window, /*all_were_reset=*/true);
  return window;
}

// In running totals, no count is below the one a snapshot earlier. Rows that all rise are no load.
size_t SnapshotStream::RowsOfRunningTotals() const {
  const size_t most_rows = std::min(layers_ / 2, kMostGuessedRows);
  for (size_t rows = 1; rows <= most_rows; ++rows) {
    const size_t shift = rows * slots();
    size_t rises = 0;
    const bool never_falls = std::ranges::all_of(ranks_, [&](const Rank& rank) {
      for (size_t i = shift; i < rank.current.size(); ++i) {
        if (rank.current[i] < rank.current[i - shift]) return false;
        rises += rank.current[i] > rank.current[i - shift] ? 1 : 0;
      }
      return true;
    });
    if (never_falls) return rows > 1 && rises >= kConvincingRises ? rows : 0;
  }
  return 0;
}

bool SnapshotStream::FindReset() {
  while (std::ranges::all_of(ranks_, [&](Rank& rank) { return ReadNextSnapshot(rank); })) {
    if (FindFalls()) return true;
  }
  return false;
}

void SnapshotStream::SendWindows(double progress_from, double progress_span) {
  std::vector<double> window(layers_ * ranks() * slots());
  const LineReader& first = ranks_.front().table.lines();
  size_t snapshots = 0;
  size_t resets = 0;
  std::string first_reset;
  do {
    const bool all_were_reset = FindFalls();
    const auto fallen = std::ranges::find_if(ranks_, &Rank::has_fallen);
    if (fallen != ranks_.end() && resets++ == 0) first_reset = fallen->table.Place();
    FillWindow(window, all_were_reset);
    sink_.AddWindow(window);
    ++snapshots;
    sink_.Progress(progress_from + progress_span * static_cast<double>(first.bytes_read()) /
                                       static_cast<double>(first.file_bytes()));
  } while (std::ranges::all_of(ranks_, [&](Rank& rank) { return ReadNextSnapshot(rank); }));

  if (resets > 0) {
    sink_.Warn(first_reset, ": the counters fell in the snapshot that ends here (", resets,
               " time(s) in all), so such a snapshot counts from zero");
  }
  WarnOfLeftovers(snapshots);
}

bool SnapshotStream::ReadNextSnapshot(Rank& rank) const {
  rank.previous.swap(rank.current);
  rank.current.clear();
  for (size_t layer = 0; layer < layers_; ++layer, ++rank.rows_read) {
    if (!rank.table.AppendRow(rank.current, /*may_be_cut=*/true)) return false;
  }
  // A file that stops within its last number has only that one fall.
  const auto kept = std::ranges::mismatch(rank.current, rank.previous, std::greater_equal()).in1;
  return rank.table.has_line_end() || kept != rank.current.end() - 1;
}

// Whether most ranks' counters fell: then the others were reset too, and have since grown past
// their old values.
bool SnapshotStream::FindFalls() {
  size_t fallen = 0;
  for (Rank& rank : ranks_) {
    rank.previous.resize(rank.current.size());
    rank.has_fallen = !std::ranges::equal(rank.current, rank.previous, std::greater_equal());
    fallen += rank.has_fallen ? 1 : 0;
  }
  return 2 * fallen > ranks();
}

void SnapshotStream::FillWindow(std::vector<double>& window, bool all_were_reset) const {
  auto cell = window.begin();
  for (size_t row = 0; row < layers_ * slots(); row += slots()) {
    for (const Rank& rank : ranks_) {
      const bool was_reset = all_were_reset || rank.has_fallen;
      for (size_t i = row; i < row + slots(); ++i) {
        *cell++ = rank.current[i] - (was_reset ? 0 : rank.previous[i]);
      }
    }
  }
}

void SnapshotStream::WarnOfLeftovers(size_t snapshots) {
  std::vector<std::string> warnings;
  size_t longer_files = 0;
  size_t leftover_rows = 0;
  std::string example;
  for (Rank& rank : ranks_) {
    const size_t rows = rank.rows_read + CountRemainingRows(rank.table) +
                        (rank.table.was_cut() ? 1 : 0) - snapshots * layers_;
    if (rows > 0 && longer_files++ == 0) example = StrCat(rows, " in ", rank.table.lines().path());
    leftover_rows += rows;
    if (rank.table.was_cut())
      warnings.push_back(rank.table.Place() + ": the last line is cut short");
    std::ranges::move(rank.table.warnings(), std::back_inserter(warnings));
  }
  SendWarnings(warnings, sink_);
  if (leftover_rows == 0) return;
  sink_.Warn(FolderOf(ranks_.front().table.lines().path()), ": using the ", snapshots,
             " whole snapshot(s) of ", layers_, " rows that all ranks have, and ignoring ",
             leftover_rows, " leftover row(s) in ", longer_files, " file(s), such as ", example);
}

}  // namespace gs::hotspot
