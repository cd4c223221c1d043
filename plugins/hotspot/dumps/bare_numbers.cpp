// A table or array that no server's format vouches for.
#include "dumps/bare_numbers.hpp"

#include <algorithm>
#include <cmath>

#include "dumps/number_survey.hpp"
#include "dumps/recorded_placement.hpp"
#include "dumps/sparse_load.hpp"

namespace gs::hotspot {
namespace {

void SendBareCounts(const ExpertWindows& counts, const LoadSource& source, const LoadSink& sink) {
  const LayerNumbering loaded = FindLoadedLayers(counts, sink);
  const bool drops_rows = source.stated.zero_rows_are_dense;
  if (!drops_rows && loaded.numbers.size() < counts.layers) {
    sink.Warn(source.path, ": ", counts.layers - loaded.numbers.size(), " of its ", counts.layers,
              " rows are all zero. They are read as idle MoE layers; if they are the model's dense "
              "layers, give --zero-rows dense");
  }
  LoadShape shape{.layers = drops_rows ? loaded.numbers.size() : counts.layers,
                  .columns = counts.experts,
                  .experts = counts.experts};
  if (drops_rows) shape.numbering = loaded;
  BeginLoadAsRecorded(shape, source.stated, sink);
  SendLoadedWindows(counts, shape.numbering, sink);
}

void SendChosenIds(const ExpertWindows& ids, gs_load_contents order, const LoadSource& source,
                   const LoadSink& sink) {
  Require(source.stated.placement_path().empty(),
          "the ids of chosen experts are the same under any placement; leave out --recorded-under");
  // With two axes, the rows are one layer's tokens.
  const bool rows_are_layers = order == GS_CONTENTS_IDS_BY_TOKEN && ids.has_window_axis;
  SparseLoad load;
  size_t window = 0;
  ids.for_each([&](std::span<const double> matrix) {
    for (size_t row = 0; row < ids.layers; ++row) {
      const std::span<const double> chosen = matrix.subspan(row * ids.experts, ids.experts);
      const auto layer = static_cast<uint32_t>(rows_are_layers ? row : window);
      const bool is_padding =
          chosen.size() > 1 && std::ranges::count(chosen, chosen[0]) == std::ssize(chosen);
      for (const double id : chosen) {
        Require(id == std::floor(id) && id <= SparseLoad::kHighestId,
                "an expert's id is a whole number below 65536, not ", id);
        load.Add(layer, is_padding ? 0 : static_cast<size_t>(id), is_padding ? 0 : 1);
      }
    }
    sink.Progress(static_cast<double>(++window) / static_cast<double>(ids.count));
  });
  const size_t experts = load.CountExperts(source, sink);
  const std::vector<double> counts = load.Counts(experts);
  SendBareCounts(ExpertWindows::Of(counts, counts.size() / experts, experts), source, sink);
}

gs_load_contents FindContents(const ExpertWindows& numbers, const LoadSource& source,
                              const LoadSink& sink, const std::string& doubt_if_unalike) {
  const NumberSurvey survey(numbers, sink);
  const bool has_many_windows = numbers.count > kMostUsualLayers;
  if (survey.HoldsChosenIds() && has_many_windows != (numbers.layers > kMostUsualLayers)) {
    sink.Warn(source.path, ": these are no counts but the ids of chosen experts, as ",
              has_many_windows ? "[tokens, layers, top_k]" : "[layers, tokens, top_k]",
              "; counting them");
    return has_many_windows ? GS_CONTENTS_IDS_BY_TOKEN : GS_CONTENTS_IDS_BY_LAYER;
  }
  std::string doubt = survey.Doubt();
  if (doubt.empty() && !survey.rows_add_up_alike()) doubt = doubt_if_unalike;
  Require(doubt.empty(), doubt, ". If all its numbers are load, give --contents counts");
  return GS_CONTENTS_COUNTS;
}

}  // namespace

void SendBareNumbers(const ExpertWindows& numbers, const LoadSource& source, const LoadSink& sink,
                     const std::string& doubt_if_unalike) {
  const gs_load_contents contents = source.stated.contents != GS_CONTENTS_UNSTATED
                                        ? source.stated.contents
                                        : FindContents(numbers, source, sink, doubt_if_unalike);
  if (contents == GS_CONTENTS_COUNTS) {
    SendBareCounts(numbers, source, sink);
  } else {
    SendChosenIds(numbers, contents, source, sink);
  }
}

}  // namespace gs::hotspot
