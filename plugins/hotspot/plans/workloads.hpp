// The load that `plan` and `score` are pointed at: a workload for each INPUT, label and stage.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "gearshift/cpp/step.hpp"
#include "plans/scoring.hpp"
#include "store/input.hpp"

namespace gs::hotspot {

// Some or all of a dataset's windows. It borrows its input.
struct Workload {
  const Input* input = nullptr;
  Dataset dataset;
  std::string name;
  WindowRange windows;

  size_t window_count() const { return windows.end - windows.begin; }
};

class Workloads {
 public:
  // Reads the options input, label, stage, dense_layers and mtp_layer. Refuses load that cannot be
  // planned from, and workloads of different shapes.
  Workloads(const StepCall& call, const StatedFacts& stated);
  Workloads(const Workloads&) = delete;
  Workloads& operator=(const Workloads&) = delete;

  const std::vector<Workload>& all() const { return workloads_; }

  // Of the load by expert. The first workload that knows them gives the ranks and the numbering.
  const LoadShape& shape() const { return shape_; }

 private:
  void Add(const Input& input, const Choice& choice, std::string name);

  std::deque<Input> inputs_;
  std::vector<Workload> workloads_;
  LoadShape shape_;
};

inline constexpr size_t kMostWindowValues = GS_MAX_LOAD_CELLS;
inline constexpr size_t kEveryWindow = SIZE_MAX;

// The workloads count equally. Each is cut into at most `stretches` runs of windows, which count by
// their share of its load; into fewer if all would not fit in kMostWindowValues. Rows beyond the
// shape's layers are dropped.
Loads GatherLoads(const std::vector<Workload>& workloads, const LoadShape& shape,
                  size_t stretches = kEveryWindow);

// The same for the columns of the source, which the shape counts as its experts.
Loads GatherSlotLoads(const Workload& workload, const LoadShape& shape);

}  // namespace gs::hotspot
