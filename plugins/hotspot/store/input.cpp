// The INPUT of a hotspot step.
#include "store/input.hpp"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "gearshift/io/files.hpp"
#include "gearshift/io/printable.hpp"
#include "store/read_source.hpp"
#include "store/store_file.hpp"

namespace gs::hotspot {
namespace {

std::string WhyNoPlan(const Dataset& dataset) {
  if (!dataset.load) return "has no load";
  if (dataset.load->kind == GS_COLUMNS_RANK_TIME) {
    return "holds a trace's time for each rank, which does not tell the load of each expert";
  }
  if (dataset.load->is_timed()) return "holds a profile's times; --record-load counts the tokens";
  if ((dataset.load->flags & GS_LOAD_MOVED) != 0) {
    return "has counters that were reset, as dynamic balancing does when it moves experts to other "
           "slots. If none moved, read the dump with --recorded-under FILE or none";
  }
  if (dataset.IsUnplaced()) {
    return "does not tell which expert each slot held. Read the dump with --recorded-under FILE, "
           "or with --recorded-under none if the server had no placement file";
  }
  return StrCat("is a partial dump, with only ", dataset.load->columns,
                " columns of each layer; import the files of all ranks");
}

}  // namespace

StatedFacts StatedIn(const StepCall& call) {
  StatedFacts stated{.ranks = static_cast<size_t>(call.Integer("ranks")),
                     .experts = static_cast<size_t>(call.Integer("experts")),
                     .zero_rows_are_dense = call.Text("zero_rows") == "dense",
                     .field = call.Text("field"),
                     .window_tokens = static_cast<size_t>(call.Integer("window_tokens")),
                     .reader = call.Text("reader")};
  if (call.Has("recorded_under")) {
    // The host has made a whole path of the word.
    const std::string path = call.Text("recorded_under");
    stated.recorded_under = BaseName(path) == "none" && !IsFile(path) ? "" : path;
  }
  const std::string contents = call.Text("contents");
  if (contents == "counts") stated.contents = GS_CONTENTS_COUNTS;
  if (contents == "ids-by-token") stated.contents = GS_CONTENTS_IDS_BY_TOKEN;
  if (contents == "ids-by-layer") stated.contents = GS_CONTENTS_IDS_BY_LAYER;
  return stated;
}

std::string Choice::Name() const {
  return StrCat(label.empty() ? "" : StrCat("label '", Printable(label), "'"),
                label.empty() || stage.empty() ? "" : ", ", stage.empty() ? "" : "stage " + stage);
}

std::vector<Dataset> Choice::Among(const std::vector<Dataset>& datasets) const {
  std::vector<Dataset> chosen;
  std::ranges::copy_if(datasets, std::back_inserter(chosen), [&](const Dataset& dataset) {
    return (label.empty() || label == dataset.label) && (stage.empty() || stage == dataset.stage);
  });
  return chosen;
}

void Choice::FailAmong(const std::string& path, const std::vector<Dataset>& datasets) const {
  if (datasets.empty()) Fail(GS_NOT_FOUND, path, ": the store holds no load and no placement");
  std::string listing;
  for (const Dataset& dataset : datasets) listing += "\n  " + dataset.Name();
  Require(Among(datasets).empty(), path, ": choose with --label and --stage. It holds:", listing);
  Fail(GS_NOT_FOUND, path, ": there is nothing for ", Name(), ". It holds:", listing);
}

Input::Input(Host host, std::string path, Choice choice, const StatedFacts& stated)
    : path_(std::move(path)),
      choice_(std::move(choice)),
      store_(IsStore(path_) ? OpenStoreToRead(host, path_)
                            : ReadSource(host, path_, choice_, stated).store),
      datasets_(store_->Datasets()) {
  Require(stated.placement_path().empty() || !IsStore(path_), path_,
          ": a store keeps what was stated at its import; give --recorded-under there");
  Require((stated.reader.empty() && stated.field.empty() && stated.window_tokens == 0) ||
              !IsStore(path_),
          path_,
          ": a store was read at its import; give --reader, --field and --window-tokens there");
}

Input::Input(Input&&) noexcept = default;
Input::~Input() = default;

std::vector<std::string> Input::Labels() const {
  std::set<std::string> labels;
  for (const Dataset& dataset : datasets_) labels.insert(dataset.label);
  for (const auto& [label, settings] : store_->Settings()) labels.insert(label);
  labels.erase(kAllLabels);
  return {labels.begin(), labels.end()};
}

Dataset Input::Select(const Choice& choice) const {
  std::vector<Dataset> chosen = choice.Among(datasets_);
  if (chosen.size() == 1) return std::move(chosen[0]);

  const SettingsByLabel all_settings = store_->Settings();
  Dataset blank{choice.label, choice.stage};
  if (blank.label.empty() && all_settings.size() == 1) blank.label = all_settings.begin()->first;
  const ModelSettings settings = SettingsFor(all_settings, blank.label);
  const bool is_known = datasets_.empty() || all_settings.contains(choice.label);
  if (settings.empty() || !is_known || !Choice{choice.label}.Among(datasets_).empty()) {
    choice.FailAmong(path_, datasets_);
  }
  blank.info = ResolveModelInfo(blank, settings);
  return blank;
}

LoadMatrix Input::SourceLoad(const Dataset& dataset, WindowRange windows) const {
  Require(dataset.load.has_value(), path_, ": ", dataset.Name(), " has no load");
  if (windows.end == WindowRange::kToLast) windows.end = dataset.windows;
  if (windows.begin >= dataset.windows || windows.end > dataset.windows) {
    Fail(GS_OUT_OF_RANGE, path_, ": there is no window ", std::max(windows.begin, windows.end - 1),
         "; ", dataset.Name(), " has windows 0 to ", dataset.windows - 1);
  }
  Require(windows.begin < windows.end, path_, ": the range of windows is empty");
  return store_->SumWindows(dataset, windows);
}

LoadMatrix Input::ExpertLoad(const Dataset& dataset, WindowRange windows) const {
  if (!dataset.load || !dataset.CanPlan()) {
    Fail(GS_INVALID_ARGUMENT, path_, ": cannot plan or score: ", dataset.Name(), " ",
         WhyNoPlan(dataset));
  }
  LoadMatrix source = SourceLoad(dataset, windows);
  if (dataset.load->kind == GS_COLUMNS_EXPERTS) return source;

  const size_t experts = dataset.info.experts;
  Require(source.layers * experts <= GS_MAX_LOAD_CELLS, path_, ": ", source.layers, " layers of ",
          experts, " experts are over the limit of ", GS_MAX_LOAD_CELLS, " cells");
  LoadMatrix folded{source.layers, experts, std::vector<double>(source.layers * experts)};
  for (size_t layer = 0; layer < source.layers; ++layer) {
    for (size_t slot = 0; slot < source.columns; ++slot) {
      const auto expert = static_cast<size_t>(dataset.ExpertInSlot(layer, slot));
      if (expert < experts) folded.values[layer * experts + expert] += source.Layer(layer)[slot];
    }
  }
  return folded;
}

Grid Input::GridOf(const Dataset& dataset, WindowRange windows) const {
  const bool needs_load = dataset.load || windows.begin != 0 || windows.end != WindowRange::kToLast;
  const LoadMatrix load = needs_load ? SourceLoad(dataset, windows) : LoadMatrix{};
  return WithContext([&] { return MakeGrid(dataset, load); }, path_);
}

}  // namespace gs::hotspot
