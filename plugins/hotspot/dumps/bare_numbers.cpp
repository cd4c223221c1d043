// A table or array that no server's format vouches for.
#include "dumps/bare_numbers.hpp"

#include <algorithm>

#include "dumps/number_survey.hpp"
#include "dumps/recorded_placement.hpp"
#include "dumps/routes.hpp"

namespace gs::hotspot {
namespace {

// The same numbers, refused where one is kNoExpert.
ExpertWindows AsCounts(const ExpertWindows& numbers) {
  ExpertWindows counts = numbers;
  counts.for_each = [&numbers](const MatrixVisitor& visit) {
    size_t window = 0;
    numbers.for_each([&](std::span<const double> matrix) {
      const auto cell = static_cast<size_t>(std::ranges::find(matrix, kNoExpert) - matrix.begin());
      if (cell < matrix.size()) {
        Fail(GS_INVALID_ARGUMENT, numbers.has_window_axis ? StrCat("window ", window, ", ") : "",
             "row ", cell / numbers.experts, ": column ", cell % numbers.experts,
             ": -1 is negative. If these are the experts that tokens chose, give --contents "
             "ids-by-token or ids-by-layer");
      }
      visit(matrix);
      ++window;
    });
  };
  return counts;
}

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
  ExpertWindows watched = ids;
  watched.for_each = [&](const MatrixVisitor& visit) {
    double done = 0;
    ids.for_each([&](std::span<const double> matrix) {
      visit(matrix);
      sink.Progress(++done / static_cast<double>(ids.count));
    });
  };
  SparseLoad load(source, sink);
  CountRoutes(watched, order, load);
  load.Send();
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
    SendBareCounts(AsCounts(numbers), source, sink);
  } else {
    SendChosenIds(numbers, contents, source, sink);
  }
}

}  // namespace gs::hotspot
