#include "tuning/tuner.hpp"

#include "gearshift/steps/amounts.hpp"

namespace gs::serve {
namespace {

// With device_experts=0, the user wants none on the device.
bool SharesExpertsWithCpu(gs_options options) {
  const std::optional<size_t> on_device = OptionalNumber<size_t>(options, "device_experts");
  return on_device ? *on_device > 0 : FindOption(options, "experts_on") == "cpu";
}

}  // namespace

void Tuner::Prepare(gs_model_source& source) {
  const OptionView options(settings_.options);
  const std::string feature = StrCat("hot_experts.", FindOption(options.get(), "backend"));
  if (!settings_.rebalances || settings_.is_onnx || source.kernels != nullptr ||
      !SharesExpertsWithCpu(options.get()) ||
      std::ranges::count(host_.FeatureNames(GS_HOT_EXPERTS_ID), feature) == 0) {
    return;
  }
  hot_experts_ = host_.Acquire<gs_hot_experts>(feature, nullptr, GS_HOT_EXPERTS_ID).table;
  gs_expert_split* split = nullptr;
  Check(hot_experts_->attach(&source, settings_.max_moves, &split));
  split_ = {split, hot_experts_->destroy};
  overrides_ = {{"experts_on", "device"}};  // Its kernel then shares them out.
}

void Tuner::Start(Ranks& ranks) {
  if (ranks.is_group()) {
    const gs_arrangement* first = ranks.arrangement();
    Require(first == nullptr || first->layer_count > 0, settings_.path,
            " has no experts to divide among ranks; name a model that has first, or use one rank");
    ranks_ = &ranks;
  }
  Meet(0);
}

void Tuner::Finish() {
  if (ranks_ != nullptr) std::exchange(ranks_, nullptr)->Meet(0);
}

void Tuner::AfterStep(std::optional<bool> is_decoding) {
  Meet(GS_MEETING_RAN_REQUEST, is_decoding);
}

void Tuner::WhileIdle() {
  // The others wait for this rank all the time, and take a long silence for its end.
  if (activity_ != GS_EXPERTS_SETTLED || since_meeting_.seconds() > settings_.heartbeat_seconds) {
    Meet(0);
  } else {
    watch_.EndStep(std::nullopt);
  }
}

void Tuner::Meet(uint32_t flags, std::optional<bool> is_decoding) {
  // Among ranks, the routing is told at the meeting.
  if (ranks_ != nullptr) ranks_->Meet(flags | GS_MEETING_HAS_MORE);
  watch_.EndStep(is_decoding);
  const gs_arrangement* arrangement = ranks_ != nullptr ? ranks_->arrangement() : nullptr;
  if (split_) Check(hot_experts_->meet(split_.get(), flags, &arrangement));
  if (arrangement != nullptr && arrangement->layer_count > 0) Note(*arrangement);
  since_meeting_ = {};
}

void Tuner::Note(const gs_arrangement& arrangement) {
  activity_ = arrangement.activity;
  if (std::exchange(noted_rebalances_, arrangement.rebalances) == arrangement.rebalances) return;
  watch_.Arrange(arrangement,
                 split_ ? ExpertWatch::Places::kCpuAndDevice : ExpertWatch::Places::kRanks);
  if (arrangement.rebalances == 0) return;
  host_.Log(GS_LOG_INFO, settings_.name, ": moved ", arrangement.moves, " experts; ",
            split_ ? "the CPU's share of the load" : "the imbalance", " goes from ",
            Decimals(arrangement.before, 2), " to ", Decimals(arrangement.after, 2));
}

void Tuner::UpdateMetrics(const Json& gears) const {
  const auto count = [&](const char* name, const char* help, uint64_t total) {
    prometheus::Counter& counter = metrics_.Counter(name, help);
    counter.Increment(static_cast<double>(total) - counter.Value());
  };
  count("gear_hits_total", "Runs on a gear", gears.at("hits"));
  count("gear_misses_total", "Runs on the fallback", gears.at("misses"));
  count("gears_built_total", "Gears that the traffic has earned", gears.at("built"));
  count("gears_dropped_total", "Those that went cold, or gave way", gears.at("dropped"));
  metrics_.Gauge("gears", "Gears now").Set(static_cast<double>(gears.at("list").size()));
  metrics_.Gauge("gear_bytes", "The memory of those that were earned").Set(gears.at("bytes"));

  const std::optional<ExpertWatch::Totals> experts = watch_.totals();
  if (!experts) return;
  count("rebalances_total", "Rebalances that moved experts", experts->rebalances);
  count("expert_moves_total", "Experts that they moved", experts->moves);
  metrics_.Gauge("expert_imbalance", "The busiest rank, or else expert, over the mean")
      .Set(experts->imbalance);
}

}  // namespace gs::serve
