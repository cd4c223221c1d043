// Before and after: what another placement would do for one dataset.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plans/assessment.hpp"
#include "store/input.hpp"

namespace gs::hotspot {

// The step's options of the same names. A count that is 0 or a path that is empty was not given.
struct ComparisonOptions {
  std::string placement;
  std::string from;
  size_t ranks = 0;
  size_t slots = 0;
  size_t nodes = 0;
  size_t groups = 0;
  gs_dispatch_rule dispatch = GS_DISPATCH_EVEN;
  bool allows_duplicates = false;  // The server would take them from EPLB.

  bool asks_for_one() const {
    return !placement.empty() || !from.empty() || ranks + slots + nodes + groups > 0;
  }
};

struct Comparison {
  struct Side {
    std::string title;
    Placement placement;
    Score score;  // On all windows, each apart.
  };
  struct CurvePoint {
    std::optional<size_t> limit;  // On the moves in each layer.
    double moves = 0;             // The mean over layers.
    double imbalance = 1;
  };

  Side before;
  Side after;
  double moves = 0;
  double lower_bound = 1;
  Dispatch dispatch;
  Assessment assessment;
  std::vector<CurvePoint> curve;  // On the held-out load, if there is any.
  std::vector<std::string> notes;
};

// Nothing if no options are given and the dataset tells no ranks. Throws, with the reason, if the
// dataset cannot be planned from or the options do not fit it.
std::optional<Comparison> CompareOn(const Host& host, const Input& input, const Dataset& dataset,
                                    const ComparisonOptions& options);

// Of load that was recorded by slot or by rank, whatever shares the replicas got.
Score RecordedScore(const Input& input, const Dataset& dataset);

// Whether the error is the fault of what was asked, so that other requests may still succeed.
inline bool IsRefusal(const Error& error) {
  return error.code() == GS_INVALID_ARGUMENT || error.code() == GS_UNSUPPORTED;
}

}  // namespace gs::hotspot
