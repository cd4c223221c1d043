// The option auto_gears: gives a built graph the gears that its traffic deserves.
#pragma once

#include <sys/types.h>

#include <span>

#include "added_gears.hpp"
#include "gearshift/cpp/hybrid.hpp"
#include "options/graph_options.hpp"
#include "shifting/census.hpp"

namespace gs::hybrid {

// Runs only count, and ask for a shift. Another thread does that, and compiles with no lock held.
class GearShifter {
 public:
  // All that it borrows outlives it. It starts with the shapes that the compile cache remembers.
  GearShifter(const gs_lowering& lowering, gs_model* model, Warn warn, GearBudget budget,
              ExecutorPool& fallback, AddedGears& gears);

  // Takes a run that went well, on the fallback or on an automatic gear. After true from either of
  // these, the caller must see to it that Shift is called until it returns false, or call Abandon.
  // Thread-safe.
  bool Count(std::span<const gs_tensor> inputs);
  bool Begin();
  void Abandon();

  // Drops what has gone cold, and builds one gear. False once there is nothing left to do.
  bool Shift();

  // Thread-safe.
  void ReadCounts(GraphStatistics& statistics) const;

 private:
  bool BeginLocked();
  void DropSurplus();
  void Drop(std::span<const ShapeKey> keys);
  void Build(const std::vector<gs_shape>& shapes);
  void GiveUpOn(ShapeKey key, const gs_status& failure);
  void SaveNote();

  const gs_lowering& lowering_;
  gs_model* model_;
  Warn warn_;
  ExecutorPool& fallback_;
  AddedGears& gears_;

  // For the thread that shifts.
  bool keeps_note_;
  size_t unsaved_changes_ = 0;
  bool has_warned_ = false;

  mutable ForkSafeMutex mutex_;  // Guards all below.
  ShapeCensus census_;
  pid_t shifting_in_ = 0;  // A forked child has no thread on it.
  bool can_build_ = true;
  uint64_t built_ = 0;
  uint64_t dropped_ = 0;
};

}  // namespace gs::hybrid
