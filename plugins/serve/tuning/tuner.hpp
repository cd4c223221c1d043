// What a served model does between its steps: it records the routing, and lets experts move.
#pragma once

#include <memory>
#include <optional>

#include "gearshift/cpp/stopwatch.hpp"
#include "gearshift/draft/hot_experts.h"
#include "gearshift/steps/ranks.hpp"
#include "metrics/model_metrics.hpp"
#include "models/settings.hpp"
#include "tuning/expert_watch.hpp"

namespace gs::serve {

// For the model's thread, except for the watch and the metrics.
class Tuner {
 public:
  Tuner(Host host, const ModelSettings& settings, const ModelMetrics& metrics)
      : host_(host), settings_(settings), metrics_(metrics) {}

  const ExpertWatch& watch() const { return watch_; }

  // Before the model is opened from this source, with the overrides after the user's options.
  void Prepare(gs_model_source& source);
  const OptionList& overrides() const { return overrides_; }

  // The ranks must last until Finish, which lets the others go.
  void Start(Ranks& ranks);
  void Finish();

  // After each run of the model, also one that has failed. A failure among the ranks is thrown.
  void AfterStep(std::optional<bool> is_decoding = std::nullopt);

  // Each time that there has been nothing to run for as long as its patience.
  void WhileIdle();
  std::chrono::milliseconds patience() const {
    return std::chrono::milliseconds(activity_ == GS_EXPERTS_MOVING ? 0 : 100);
  }

  // On the network's thread. Takes the model's GearFigures.
  void UpdateMetrics(const Json& gears) const;

 private:
  void Meet(uint32_t flags, std::optional<bool> is_decoding = std::nullopt);
  void Note(const gs_arrangement& arrangement);

  Host host_;
  const ModelSettings& settings_;
  const ModelMetrics& metrics_;
  ExpertWatch watch_;
  OptionList overrides_;

  Ranks* ranks_ = nullptr;  // Null unless there are others.
  const gs_hot_experts* hot_experts_ = nullptr;
  std::shared_ptr<gs_expert_split> split_;

  Stopwatch since_meeting_;
  gs_expert_activity activity_ = GS_EXPERTS_SETTLED;
  std::optional<uint64_t> noted_rebalances_;
};

}  // namespace gs::serve
