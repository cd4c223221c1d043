// Adds up the ranks' kernel time by stage and layer.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "gearshift/cpp/expert_load.hpp"
#include "traces/timeline.hpp"

namespace gs::hotspot {

// Of different lengths, in one trace.
inline constexpr size_t kMaxKindsOfPass = 256;

class TraceHeatMap {
 public:
  explicit TraceHeatMap(const LoadSink& sink) : sink_(sink) {}

  // In the order of the ranks. Only sums are kept.
  void AddRank(const std::string& path, Timeline timeline);

  // Gives the sink one load for each stage.
  void Finish() const;

 private:
  // Where a pass lies in the model is only known once every rank has shown how long passes are.
  struct PassKind {
    bool prefill;
    size_t layers;
    bool first;
    bool began_earlier;  // Something was launched before its first layer.
    bool closed;
    auto operator<=>(const PassKind&) const = default;
  };
  struct LayerSum {
    double time = 0;
    bool launched = false;
  };
  struct PassSums {
    size_t passes = 0;
    std::vector<LayerSum> layers;
  };
  struct Rank {
    std::string path;
    std::map<PassKind, PassSums> sums;
  };

  size_t CountLayers(bool prefill) const;
  std::vector<LayerSum> AlignPasses(const Rank& rank, bool prefill, size_t layers) const;
  bool FinishStage(bool prefill) const;

  const LoadSink& sink_;
  std::vector<Rank> ranks_;
};

}  // namespace gs::hotspot
