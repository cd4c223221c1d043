// A load sink that keeps all that a reader sends, and checks nothing.
#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "gearshift/cpp/expert_load.hpp"

namespace gs::testing {

struct RecordedLoad {
  LoadShape shape;
  std::vector<std::vector<double>> windows;

  // The windows added up, cell by cell.
  std::vector<double> Sum() const {
    std::vector<double> sum(shape.cells());
    for (const std::vector<double>& window : windows) {
      std::ranges::transform(sum, window, sum.begin(), std::plus());
    }
    return sum;
  }
  double Total() const {
    const std::vector<double> sum = Sum();
    return std::accumulate(sum.begin(), sum.end(), 0.0);
  }
};

struct Recording {
  std::vector<RecordedLoad> loads;
  std::vector<std::pair<std::string, Placement>> placements;  // By stage.
  std::vector<std::string> warnings;
  std::vector<double> progress;
};

class RecordingSink : private gs_load_sink {
 public:
  RecordingSink()
      : gs_load_sink{sizeof(gs_load_sink), BeginLoad, AddWindow, SetPlacement, Warn, Progress} {}

  LoadSink sink() const { return LoadSink(this); }
  const Recording& recording() const { return recording_; }

 private:
  static Recording& Of(const gs_load_sink* sink) {
    return static_cast<const RecordingSink*>(sink)->recording_;
  }
  static gs_status* BeginLoad(const gs_load_sink* sink, const gs_load_shape* shape) {
    Of(sink).loads.push_back({LoadShape::From(*shape), {}});
    return nullptr;
  }
  static gs_status* AddWindow(const gs_load_sink* sink, const double* values) {
    RecordedLoad& load = Of(sink).loads.back();
    load.windows.emplace_back(values, values + load.shape.cells());
    return nullptr;
  }
  static gs_status* SetPlacement(const gs_load_sink* sink, const char* stage,
                                 const gs_placement* placement) {
    Of(sink).placements.emplace_back(stage != nullptr ? stage : "", Placement::From(*placement));
    return nullptr;
  }
  static void Warn(const gs_load_sink* sink, const char* message) {
    Of(sink).warnings.emplace_back(message);
  }
  static gs_status* Progress(const gs_load_sink* sink, double fraction) {
    Of(sink).progress.push_back(fraction);
    return nullptr;
  }

  mutable Recording recording_;
};

}  // namespace gs::testing
