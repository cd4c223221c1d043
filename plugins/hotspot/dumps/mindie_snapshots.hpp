// Reads the ranks of a MindIE stage side by side, and turns their running totals into windows.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "dumps/count_table.hpp"
#include "gearshift/cpp/expert_load.hpp"

namespace gs::hotspot {

// Holds two snapshots, however many the files have.
class SnapshotStream {
 public:
  // With 0 rows per snapshot, each file is one snapshot.
  SnapshotStream(std::span<const std::string> rank_files, size_t rows_per_snapshot,
                 const LoadSink& sink);

  size_t layers() const { return layers_; }
  size_t ranks() const { return ranks_.size(); }
  size_t slots() const { return ranks_.front().table.columns(); }

  // Before any is sent.
  std::vector<double> FirstWindow() const;

  // For files that were read as one snapshot: the rows of each, if they plainly hold several, or 0.
  size_t RowsOfRunningTotals() const;

  // Reads up to the first snapshot in which a counter falls, if there is one.
  bool FindReset();

  // Sends a window for each snapshot that all ranks have whole, and warns of what is left.
  // Progress runs over the given part of the whole.
  void SendWindows(double progress_from, double progress_span);

 private:
  struct Rank {
    CountTable table;
    std::vector<double> previous;
    std::vector<double> current;
    size_t rows_read = 0;
    bool has_fallen = false;
  };

  void ReadFirstSnapshot(size_t rows_per_snapshot);
  bool ReadNextSnapshot(Rank& rank) const;
  bool FindFalls();
  void FillWindow(std::vector<double>& window, bool all_were_reset) const;
  void WarnOfLeftovers(size_t snapshots);

  const LoadSink& sink_;
  std::vector<Rank> ranks_;
  size_t layers_ = 0;
};

}  // namespace gs::hotspot
