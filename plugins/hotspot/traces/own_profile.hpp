// The reader of Gearshift's own profiles. It takes the totals that they open with, which count
// every run, and leaves the events unread.
#pragma once

#include "gearshift/cpp/expert_load.hpp"

namespace gs::hotspot {

struct OwnProfileReader {
  static constexpr const char* kDescription = "a trace that --profile wrote of a MoE model";

  static int32_t Recognize(const LoadSource& source);

  // One process gives times by expert, and several give times by rank.
  static void Read(const LoadSource& source, const LoadSink& sink);
};

}  // namespace gs::hotspot
