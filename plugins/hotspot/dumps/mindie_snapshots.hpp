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

  // For a dump without a config. Its first rows tell whether the files hold running totals, and of
  // how many layers; otherwise each is one snapshot.
  static SnapshotStream OfUnknownLayers(std::span<const std::string> rank_files,
                                        const LoadSink& sink);

  // 0 if each file is one snapshot.
  size_t rows_per_snapshot() const { return rows_per_snapshot_; }
  size_t layers() const { return layers_; }
  size_t ranks() const { return ranks_.size(); }
  size_t slots() const { return ranks_.front().table.columns(); }

  // Before any is sent.
  std::vector<double> FirstWindow() const;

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

  void ReadFirstSnapshot();
  // The rows of each snapshot, if what was read as the first plainly holds several; or 0.
  size_t RowsOfRunningTotals() const;
  bool ReadNextSnapshot(Rank& rank) const;
  bool FindFalls();
  void FillWindow(std::vector<double>& window, bool all_were_reset) const;
  void WarnOfLeftovers(size_t snapshots);

  const LoadSink& sink_;
  size_t rows_per_snapshot_;
  std::vector<Rank> ranks_;
  size_t layers_ = 0;
};

}  // namespace gs::hotspot
