#include "recorder/recording.hpp"

#include <algorithm>

#include "store/checks.hpp"
#include "store/import_sink.hpp"
#include "store/store_file.hpp"

namespace gs::hotspot {
namespace {

// A long recording merges neighbouring windows, so that its memory stays bounded.
constexpr size_t kMaxRecordedWindows = 256;

}  // namespace

void RecordedStage::Add(const gs_routing& routing) {
  const std::span counts(routing.counts, routing.expert_count);
  if (std::ranges::all_of(counts, [](uint32_t count) { return count == 0; })) return;
  std::vector<double>& sums = open_.try_emplace(routing.node_index, counts.size()).first->second;
  Require(sums.size() == counts.size(), "a recording can observe only one model");
  std::ranges::transform(sums, counts, sums.begin(), std::plus());
  open_has_load_ = true;
}

void RecordedStage::EndWindow() {
  if (open_has_load_ && ++ends_ == ends_per_window_) CloseWindow();
}

void RecordedStage::CloseWindow() {
  closed_.push_back(open_);
  for (auto& [node, sums] : open_) std::ranges::fill(sums, 0);
  open_has_load_ = false;
  ends_ = 0;
  if (closed_.size() < kMaxRecordedWindows) return;

  std::vector<Window> merged;
  for (size_t i = 0; i < closed_.size(); i += 2) {
    // A later window has every layer of an earlier one.
    Window& later = merged.emplace_back(std::move(closed_[i + 1]));
    for (const auto& [node, sums] : closed_[i]) {
      std::ranges::transform(later[node], sums, later[node].begin(), std::plus());
    }
  }
  closed_ = std::move(merged);
  ends_per_window_ *= 2;
}

void RecordedStage::SendTo(const LoadSink& sink, const std::string& stage) const {
  const size_t experts = open_.begin()->second.size();
  for (const auto& [node, sums] : open_) {
    RequireSupport(sums.size() == experts, "the model has MoE layers of ", experts, " and of ",
                   sums.size(), " experts, but a store needs one count for all");
  }
  sink.BeginLoad({.stage = stage, .layers = open_.size(), .columns = experts, .experts = experts});
  const auto send = [&](const Window& window) {
    std::vector<double> load(open_.size() * experts);
    double* row = load.data();
    for (const auto& layer : open_) {
      if (window.contains(layer.first)) std::ranges::copy(window.at(layer.first), row);
      row += experts;
    }
    sink.AddWindow(load);
  };
  for (const Window& window : closed_) send(window);
  if (open_has_load_) send(open_);
}

Recording::Recording(Host host, std::string store_path, Choice choice)
    : gs_observer{sizeof(gs_observer),
                  [](const gs_observer* self, const gs_routing* routing) {
                    static_cast<Recording*>(const_cast<gs_observer*>(self))->Count(*routing);
                  }},
      host_(host),
      store_path_(std::move(store_path)),
      choice_(std::move(choice)),
      replacing_{.advice = "Choose another --record-label, or give --record-replace"} {
  if (choice_.label.empty()) choice_.label = kDefaultLabel;
  CheckLabel(choice_.label);
  if (!choice_.stage.empty()) CheckStage(choice_.stage);
  CheckStorePath(store_path_);
  if (IsStore(store_path_)) earlier_ = choice_.Among(Input(host_, store_path_).datasets());
  std::erase_if(earlier_, [](const Dataset& dataset) { return !dataset.load; });
}

void Recording::AllowReplacing() {
  const std::lock_guard lock(mutex_);
  replacing_.AllowAll();
}

void Recording::Count(const gs_routing& routing) {
  const bool decodes =
      choice_.stage.empty() ? routing.sequence_length == 1 : choice_.stage == "decode";
  const std::lock_guard lock(mutex_);
  OwnedStatus failure(Guard([&] { (decodes ? decode_ : prefill_).Add(routing); }));
  if (!failure_) failure_ = std::move(failure);
}

void Recording::EndWindow() {
  const std::lock_guard lock(mutex_);
  prefill_.EndWindow();
  decode_.EndWindow();
  // A long run is not to learn only at its end that it cannot be saved.
  for (const Dataset& dataset : earlier_) {
    const RecordedStage& recorded = dataset.stage == "decode" ? decode_ : prefill_;
    if (!recorded.empty()) replacing_.CheckAllowed(store_path_, dataset, "load");
  }
}

void Recording::Save() {
  const std::unique_ptr<Store> gathered = MakeTemporaryStore();
  ImportSink sink(host_, *gathered, "a recorded run", choice_);
  Replacing replacing;
  {
    const std::lock_guard lock(mutex_);
    if (failure_) Fail(failure_->code, failure_->message);
    Require(!prefill_.empty() || !decode_.empty(), store_path_,
            ": there is no load to record, since no token passed through an MoE node");
    if (!prefill_.empty()) prefill_.SendTo(LoadSink(&sink), "prefill");
    if (!decode_.empty()) decode_.SendTo(LoadSink(&sink), "decode");
    replacing = replacing_;
  }
  sink.Finish();
  const std::vector<Dataset> saved = MergeIntoStore(host_, store_path_, *gathered, replacing);

  const std::lock_guard lock(mutex_);
  for (const Dataset& dataset : saved) replacing_.stages.insert(dataset.stage);
}

}  // namespace gs::hotspot
