// Adds up the ranks' kernel time by stage and layer.
#include "traces/heat_map.hpp"

#include <algorithm>
#include <ranges>

#include "traces/pairing.hpp"

namespace gs::hotspot {
namespace {

const char* TraceStage(bool prefill) { return prefill ? "prefill" : "decode"; }

template <typename Events, typename Time = std::identity>
auto Between(const Events& events, int64_t begin, int64_t end, Time time = {}) {
  return std::ranges::subrange(std::ranges::lower_bound(events, begin, {}, time),
                               std::ranges::lower_bound(events, end, {}, time));
}

void RequireExpertEvents(const Timeline& timeline) {
  const auto starts_layer = [](const auto& mark) { return mark.role != Role::kEndOfPass; };
  Require(std::ranges::any_of(timeline.marks, starts_layer),
          "no layer starts in it (Prefill_layer::Execute or Decoder_layer::Execute on the host)");
  // A rank that holds only the shared expert has neither.
  Require(timeline.launches.empty() == timeline.kernels.empty(), "it has ",
          timeline.launches.size(), " launches of a grouped matmul on the host and ",
          timeline.kernels.size(), " such kernels on the device; both are needed");
}

}  // namespace

void TraceHeatMap::AddRank(const std::string& path, Timeline timeline) {
  RequireExpertEvents(timeline);
  timeline.Sort();
  const std::string doubt = MoveKernelsToLaunches(timeline);
  Require(timeline.launches.empty() || !timeline.kernels.empty(), doubt);
  if (!doubt.empty()) sink_.Warn(path, ": ", doubt);

  Rank& rank = ranks_.emplace_back(Rank{path});
  size_t inside = 0;
  timeline.ForEachPass([&](const Pass& pass) {
    const size_t layers = pass.layer_starts.size();
    if (layers == 0) return;
    const bool began_earlier =
        pass.first && !Between(timeline.launches, -kEndOfTrace, pass.layer_starts.front()).empty();
    PassSums& sums = rank.sums[{pass.prefill, layers, pass.first, began_earlier, pass.closed()}];
    Require(rank.sums.size() <= kMaxKindsOfPass, "its passes have more than ", kMaxKindsOfPass,
            " different lengths, so its layers cannot be numbered");
    ++sums.passes;
    sums.layers.resize(layers);
    for (size_t layer = 0; layer < layers; ++layer) {
      const int64_t begin = pass.layer_starts[layer];
      const int64_t end = pass.LayerEnd(layer);
      const auto kernels = Between(timeline.kernels, begin, end, &Timeline::Kernel::time);
      LayerSum& sum = sums.layers[layer];
      sum.launched |= !kernels.empty() || !Between(timeline.launches, begin, end).empty();
      for (const auto& kernel : kernels) sum.time += static_cast<double>(kernel.duration);
      inside += kernels.size();
    }
  });
  Require(inside > 0 || timeline.kernels.empty(),
          "none of its kernels was launched inside a layer");
  if (inside < timeline.kernels.size()) {
    sink_.Warn(path, ": ", timeline.kernels.size() - inside,
               " kernels were launched outside any layer, as when a trace starts in the middle of "
               "one, and are left out");
  }
}

// The length of pass that accounts for the most layers. A pass that the trace cuts is outvoted, and
// so is one that lost an event or belongs to a draft model.
size_t TraceHeatMap::CountLayers(bool prefill) const {
  std::map<size_t, size_t> votes;
  for (const Rank& rank : ranks_) {
    for (const auto& [kind, sums] : rank.sums) {
      if (kind.prefill == prefill) votes[kind.layers] += kind.layers * sums.passes;
    }
  }
  const auto winner = std::ranges::max_element(votes, {}, [](auto vote) { return vote.second; });
  return winner != votes.end() ? winner->first : 0;
}

std::vector<TraceHeatMap::LayerSum> TraceHeatMap::AlignPasses(const Rank& rank, bool prefill,
                                                              size_t layers) const {
  const char* stage = TraceStage(prefill);
  std::vector<LayerSum> column(layers);
  size_t misfits = 0;
  bool whole_pass = false;
  for (const auto& [kind, sums] : rank.sums) {
    if (kind.prefill != prefill) continue;
    size_t first_layer = 0;
    if (kind.layers == layers) {
      whole_pass |= kind.closed && !kind.began_earlier;
    } else if (kind.layers < layers && kind.first && kind.closed) {
      first_layer = layers - kind.layers;
      sink_.Warn(rank.path, ": it starts during a ", stage, " pass, which adds only to layers ",
                 first_layer, " and up");
    } else if (kind.layers < layers && !kind.closed && !kind.began_earlier) {
      sink_.Warn(rank.path, ": it ends during a ", stage, " pass, which adds only to the first ",
                 kind.layers, " layers");
    } else {
      misfits += sums.passes;
      continue;
    }
    for (size_t layer = 0; layer < kind.layers; ++layer) {
      column[first_layer + layer].time += sums.layers[layer].time;
      column[first_layer + layer].launched |= sums.layers[layer].launched;
    }
  }
  if (misfits > 0) {
    sink_.Warn(rank.path, ": ", misfits, " ", stage, " passes do not have the usual ", layers,
               " layers, and are left out");
  }
  if (std::ranges::none_of(column, &LayerSum::launched)) {
    sink_.Warn(rank.path, ": it has no expert time in ", stage, ", so this rank looks idle there");
  } else if (!whole_pass) {
    sink_.Warn(rank.path, ": it has no whole ", stage,
               " pass, from its first layer to an end of pass (LmHead::Execute), so the layer "
               "numbers assume a model of ",
               layers, " layers");
  }
  return column;
}

bool TraceHeatMap::FinishStage(bool prefill) const {
  const size_t layers = CountLayers(prefill);
  if (layers == 0) return false;
  std::vector<std::vector<LayerSum>> columns;
  columns.reserve(ranks_.size());
  for (const Rank& rank : ranks_) columns.push_back(AlignPasses(rank, prefill, layers));

  LoadShape shape{.stage = TraceStage(prefill),
                  .kind = GS_COLUMNS_RANK_TIME,
                  .columns = ranks_.size(),
                  .ranks = ranks_.size(),
                  .numbering = {.total = layers}};
  std::vector<double> window;
  for (uint32_t layer = 0; layer < layers; ++layer) {
    const auto launched = [layer](const auto& column) { return column[layer].launched; };
    if (std::ranges::none_of(columns, launched)) continue;  // A dense layer.
    shape.numbering.numbers.push_back(layer);
    for (const auto& column : columns) window.push_back(column[layer].time);
  }
  if (std::ranges::all_of(window, [](double time) { return time == 0; })) return false;
  shape.layers = shape.numbering.numbers.size();
  sink_.BeginLoad(shape);
  sink_.AddWindow(window);
  return true;
}

void TraceHeatMap::Finish() const {
  const size_t prefill_layers = CountLayers(true);
  const size_t decode_layers = CountLayers(false);
  if (prefill_layers != decode_layers && prefill_layers > 0 && decode_layers > 0) {
    sink_.Warn("prefill passes have ", prefill_layers, " layers and decode passes ", decode_layers,
               "; if the trace cuts the shorter kind, its layer numbers are too low");
  }
  const bool has_prefill = FinishStage(true);
  const bool has_decode = FinishStage(false);
  Require(has_prefill || has_decode,
          "no pass of the usual length spends time in a grouped matmul; is the model a dense one?");
}

}  // namespace gs::hotspot
