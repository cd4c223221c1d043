#include "report/page_data.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "gearshift/io/files.hpp"
#include "gearshift/io/step_output.hpp"

namespace gs::hotspot {
namespace {

// What browsers draw without trouble.
constexpr size_t kLongestMapSide = 16384;
constexpr size_t kMostMapCells = size_t{1} << 20;

// Neighbouring windows are summed until they fit both; the second is for the whole page.
constexpr size_t kMostStretches = 48;
constexpr size_t kMostStretchCells = 600'000;

void RequireDrawable(const Dataset& dataset, size_t columns) {
  const size_t rows = dataset.info.total_layers;
  RequireSupport(std::max(rows, columns) <= kLongestMapSide && rows * columns <= kMostMapCells,
                 dataset.Name(), ": a heat map of ", rows, " x ", columns,
                 " cells is too large; the limits are ", kLongestMapSide, " on a side and ",
                 kMostMapCells, " in all");
}

// Whole counts are written without a fraction, which makes the page a fifth smaller.
Json CompactNumbers(const LoadMatrix& load) {
  Json numbers = Json::array();
  for (const double value : load.values) {
    const bool is_whole = value == std::floor(value) && value < 0x1p53;
    numbers.push_back(is_whole ? Json(static_cast<int64_t>(value)) : Json(value));
  }
  return numbers;
}

Json StretchesData(const Host& host, const Input& input, const Dataset& dataset, size_t most) {
  Json stretches = Json::array();
  const size_t count = std::min({dataset.windows, kMostStretches, most});
  for (size_t i = 0; count > 1 && i < count; ++i) {
    host.ThrowIfCancelled();
    const WindowRange range{dataset.windows * i / count, dataset.windows * (i + 1) / count};
    stretches.push_back({{"first", range.begin},
                         {"last", range.end - 1},
                         {"load", CompactNumbers(input.SourceLoad(dataset, range))}});
  }
  return stretches;
}

// Ranks keep their servers' numbers, which count the shared expert's ranks too.
Json LayoutData(const Dataset& dataset, const std::string& title, const Placement& placement) {
  RequireDrawable(dataset, placement.ranks * placement.slots);
  const size_t shared_ranks = dataset.load ? dataset.load->shared_ranks : 0;
  return {{"title", title},
          {"ranks", placement.ranks},
          {"slots", placement.slots},
          {"first_rank", std::max(shared_ranks, placement.shared_ranks)},
          {"experts", placement.experts.empty() ? Json() : Json(placement.experts)}};
}

// Of each layer, with the windows kept apart. The page has only sums of them.
Json ImbalancesData(const Score& score) {
  Json layers = Json::array();
  for (const std::optional<double>& layer : score.layers) layers.push_back(layer.value_or(0));
  return layers;
}

// For each replica, its cell and the part of its expert's load that it gets.
Json PartsData(const Placement& placement, Dispatch dispatch) {
  Json parts = Json::array();
  const size_t columns = placement.ranks * placement.slots;
  for (size_t layer = 0; layer < placement.layers; ++layer) {
    std::map<int32_t, std::vector<size_t>> slots_of_expert;
    for (size_t slot = 0; slot < columns; ++slot)
      slots_of_expert[placement.Layer(layer)[slot]].push_back(slot);
    for (const auto& [expert, slots] : slots_of_expert) {
      if (slots.size() == 1) continue;
      std::vector<size_t> holders = slots;
      for (size_t& holder : holders) holder /= placement.slots;
      std::vector<double> split(slots.size());
      dispatch.Split(holders, placement.ranks, split);
      for (size_t i = 0; i < slots.size(); ++i)
        parts.push_back({layer * columns + slots[i], split[i]});
    }
  }
  return parts;
}

Json SideData(const Dataset& dataset, const Comparison::Side& side, Dispatch dispatch) {
  Json layout = LayoutData(dataset, side.title, side.placement);
  layout["imbalances"] = ImbalancesData(side.score);
  layout["parts"] = PartsData(side.placement, dispatch);
  return layout;
}

// What the dataset itself says about ranks. If it is `recorded`, the load's columns are its slots.
Json OwnLayoutData(const Input& input, const Chapter& chapter) {
  const Dataset& dataset = chapter.dataset;
  if (!dataset.load) {
    return dataset.placement ? LayoutData(dataset, "as imported", *dataset.placement) : Json();
  }
  const LoadShape& shape = *dataset.load;
  const std::optional<Placement> placement = shape.kind == GS_COLUMNS_RANK_TIME
                                                 ? Placement{shape.layers, shape.ranks, 1}
                                                 : dataset.PlacementInForce();
  if (!placement) return {};
  const bool recorded = shape.kind != GS_COLUMNS_EXPERTS;
  if (const auto& comparison = chapter.comparison;
      !recorded && comparison && comparison->before.placement == *placement) {
    return SideData(dataset, comparison->before, comparison->dispatch);
  }
  Json layout = LayoutData(dataset, recorded ? "as recorded" : "as imported", *placement);
  layout["recorded"] = recorded;
  if (recorded && dataset.windows > 1)
    layout["imbalances"] = ImbalancesData(RecordedScore(input, dataset));
  return layout;
}

Json FiguresData(const Imbalances& figures) {
  return {{"before", figures.before}, {"after", figures.after}, {"eplb", figures.eplb}};
}

Json PlanData(const Comparison& comparison) {
  Json curve = Json::array();
  for (const auto& [limit, moves, imbalance] : comparison.curve) {
    curve.push_back(
        {{"limit", limit ? Json(*limit) : Json()}, {"moves", moves}, {"imbalance", imbalance}});
  }
  const Assessment& assessment = comparison.assessment;
  return {{"headline", FiguresData(assessment.headline())},
          {"seen", FiguresData(assessment.seen)},
          {"held_out", assessment.held_out ? Json(assessment.held_out->name) : Json()},
          {"dispatch", comparison.dispatch.InWords()},
          {"moves", comparison.moves},
          {"lower_bound", comparison.lower_bound},
          {"verdict", assessment.verdict.text},
          {"notes", comparison.notes},
          {"curve", std::move(curve)}};
}

Json ChapterData(const Host& host, const Input& input, const Chapter& chapter, size_t spare_cells) {
  const Dataset& dataset = chapter.dataset;
  const LoadShape shape = dataset.load.value_or(LoadShape{});
  RequireDrawable(dataset, shape.columns);
  Json data = {{"label", dataset.label},
               {"stage", dataset.stage},
               {"rows", dataset.info.total_layers},
               {"layers", dataset.info.MoeRows()},
               {"dense_layers", dataset.info.dense_layers},
               {"has_draft", (shape.flags & GS_LOAD_HAS_DRAFT) != 0},
               {"partial", (shape.flags & GS_LOAD_PARTIAL) != 0},
               {"timed", shape.is_timed()},
               {"ranks_only", shape.kind == GS_COLUMNS_RANK_TIME},
               {"experts", dataset.info.experts},
               {"columns", shape.columns},
               {"load", nullptr},
               {"window_count", dataset.windows},
               {"windows", Json::array()},
               {"own", OwnLayoutData(input, chapter)}};
  if (dataset.load) {
    data["load"] = CompactNumbers(input.SourceLoad(dataset));
    data["windows"] = StretchesData(host, input, dataset, spare_cells / shape.cells());
  }
  if (const std::optional<Comparison>& comparison = chapter.comparison) {
    data["before"] = SideData(dataset, comparison->before, comparison->dispatch);
    data["after"] = SideData(dataset, comparison->after, comparison->dispatch);
    data["plan"] = PlanData(*comparison);
  } else {
    data["advice"] = chapter.advice;
  }
  return data;
}

}  // namespace

std::string PageData(const Host& host, const Input& input, std::span<const Chapter> chapters) {
  const size_t with_windows = std::ranges::count_if(
      chapters, [](const Chapter& chapter) { return chapter.dataset.windows > 1; });
  const size_t spare_cells = kMostStretchCells / std::max<size_t>(with_windows, 1);

  // Reports are passed around, so the page names the input but not its folders.
  Json data = {{"input", BaseName(input.path())}, {"datasets", Json::array()}};
  for (const Chapter& chapter : chapters) {
    data["datasets"].push_back(ChapterData(host, input, chapter, spare_cells));
  }

  // Only a '<' can end the element or open a comment, and JSON has it only within strings.
  std::string text;
  for (const char character : JsonText(data)) {
    if (character == '<') {
      text += "\\u003c";
    } else {
      text += character;
    }
  }
  return text;
}

}  // namespace gs::hotspot
