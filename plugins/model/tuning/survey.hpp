// Measures what a gear would save on each of the commonest shapes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tuning/choice.hpp"
#include "tuning/test_bench.hpp"
#include "tuning/traffic.hpp"

namespace gs::model {

// Times are those of one request, as it meets the model in this traffic.
struct Trial {
  OpenSizes sizes;
  size_t rounds = 0;
  double fallback_ms = 0;
  double gear_ms = 0;
  double saving_ms = 0;  // Zero if it cannot be told from noise.
  uint64_t workspace_bytes = 0;
  uint64_t own_bytes = 0;
};

struct SkippedShape {
  OpenSizes sizes;
  std::string reason;
};

struct Survey {
  std::vector<Trial> trials;
  std::vector<SkippedShape> skipped;
  // The mean request without gears. Shapes that had no trial are estimated from a sample.
  double mean_fallback_ms = 0;
  bool ran_out_of_time = false;
};

// A shape that fails is skipped, unless all do. The trial under way is finished when time is up.
Survey SurveyTraffic(TestBench& bench, const OpenAxes& axes, const Traffic& traffic,
                     size_t candidates, double seconds);

}  // namespace gs::model
