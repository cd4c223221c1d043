// hotspot model-info, list and remove.
#include <algorithm>

#include "gearshift/io/files.hpp"
#include "store/checks.hpp"
#include "store/describe.hpp"
#include "store/input.hpp"
#include "store/steps.hpp"
#include "store/store_file.hpp"

namespace gs::hotspot {
namespace {

// The datasets of one label or of all, and a blank one for each label that has only model info.
std::vector<Dataset> WithBlankDatasets(const Input& input, const std::string& only_label) {
  std::vector<Dataset> all;
  for (const std::string& label : input.Labels()) {
    if (!only_label.empty() && label != only_label) continue;
    const Choice choice{label};
    const std::vector<Dataset> datasets = choice.Among(input.datasets());
    all.insert(all.end(), datasets.begin(), datasets.end());
    if (datasets.empty()) all.push_back(input.Select(choice));
  }
  return all;
}

ModelSettings SettingsOfCall(const StepCall& call) {
  ModelSettings settings{.total_layers = static_cast<size_t>(call.Integer("layers")),
                         .experts = static_cast<size_t>(call.Integer("experts"))};
  if (call.Has("dense_layers")) {
    settings.dense_layers =
        WithContext([&] { return ParseLayerLists(call.Texts("dense_layers")); }, "--dense-layers");
  }
  return settings;
}

void ApplySettings(Store& store, const std::string& path, const std::string& label,
                   const ModelSettings& change) {
  store.ChangeSettings(label, change);
  const SettingsByLabel settings = store.Settings();
  std::vector<Dataset> affected = Choice{label}.Among(store.Datasets());
  for (const auto& [owner, ignored] : settings) {
    if (label == kAllLabels || owner == label) affected.push_back({owner});
  }
  for (const Dataset& dataset : affected) {
    const std::string name = Choice{dataset.label, dataset.stage}.Name();
    WithContext([&] { CheckChange(change, SettingsFor(settings, dataset.label), dataset); }, path,
                name.empty() ? "" : ": ", name);
  }
}

// A figure in which the datasets differ is null.
Json CommonModelInfo(const std::vector<Dataset>& datasets) {
  Json common = ModelInfoJson(datasets.at(0).info);
  for (const Dataset& dataset : datasets) {
    const Json info = ModelInfoJson(dataset.info);
    for (const auto& [key, value] : info.items()) {
      if (common[key] != value) common[key] = nullptr;
    }
  }
  return common;
}

// Returns what was removed: for each dataset, only the parts that went.
std::vector<Dataset> RemoveChosen(Store& store, const std::string& path, const Choice& choice,
                                  const std::string& only) {
  const std::vector<Dataset> datasets = store.Datasets();
  std::vector<Dataset> removed = choice.Among(datasets);
  if (choice.stage.empty() && only.empty() && store.Settings().contains(choice.label)) {
    store.RemoveSettings(choice.label);
    if (removed.empty()) return {{choice.label}};
  }
  if (removed.empty()) choice.FailAmong(path, datasets);
  for (Dataset& dataset : removed) {
    if (only == "load") dataset.placement.reset();
    if (only == "placement") dataset.load.reset();
    if (dataset.load) store.RemoveLoad(dataset.label, dataset.stage);
    if (dataset.placement) store.RemovePlacement(dataset.label, dataset.stage);
  }
  std::erase_if(removed,
                [](const Dataset& dataset) { return !dataset.load && !dataset.placement; });
  if (removed.empty()) Fail(GS_NOT_FOUND, path, ": ", choice.Name(), " has no ", only);
  return removed;
}

}  // namespace

void ModelInfoStep(const StepCall& call) {
  const std::string path = call.Text("store");
  const std::string label = call.Text("label");
  CheckLabel(label);
  if (const ModelSettings change = SettingsOfCall(call); !change.empty()) {
    ChangeStore(call.host(), path,
                [&](Store& store) { ApplySettings(store, path, label, change); });
  }

  const Input input(call.host(), path, {label});
  std::vector<Dataset> datasets = WithBlankDatasets(input, label);
  if (datasets.empty()) datasets.push_back(input.Select());
  call.SetText("store", path);
  SetResult(call, CommonModelInfo(datasets));
  SetResult(call, {{"datasets", DatasetsJson(datasets)}});
  call.SetSummary(DatasetsTable(datasets));
}

void ListStep(const StepCall& call) {
  const Input input(call.host(), call.Text("input"), {}, StatedIn(call));
  SetResult(call, {{"labels", input.Labels()}, {"datasets", DatasetsJson(input.datasets())}});
  const std::vector<Dataset> shown = WithBlankDatasets(input, kAllLabels);
  call.SetSummary(shown.empty() ? "The store has no labels." : DatasetsTable(shown));
}

void RemoveStep(const StepCall& call) {
  const std::string path = call.Text("store");
  const Choice choice = Choice::From(call);
  Require(!choice.label.empty(), "--label is empty");
  if (!IsFile(path)) Fail(GS_NOT_FOUND, path, ": there is no such store");
  std::vector<Dataset> removed;
  ChangeStore(call.host(), path, [&](Store& store) {
    removed = RemoveChosen(store, path, choice, call.Text("only"));
  });
  SetResult(call, {{"store", path}, {"removed", DatasetsJson(removed)}});
  call.SetSummary(StrCat("Removed from ", path, "\n", DatasetsTable(removed)));
}

}  // namespace gs::hotspot
