#include "tuning/load_history.hpp"

#include <algorithm>

#include "gearshift/io/files.hpp"
#include "gearshift/io/scratch_folder.hpp"

namespace gs::serve {
namespace {

constexpr size_t kMostHistoryWindows = 128;

void ReplayCounts(const RoutingCounts& counts, size_t sequence_length,
                  const gs_observer& observer) {
  for (auto [node, left] : counts) {
    std::vector<uint32_t> part(left.size());
    const gs_routing routing{sizeof(routing), node, sequence_length, part.size(), part.data()};
    // Weeks of traffic outgrow the 32 bits that one run needs.
    while (std::ranges::max(left) > 0) {
      for (size_t expert = 0; expert < part.size(); ++expert) {
        part[expert] = static_cast<uint32_t>(std::min<uint64_t>(left[expert], UINT32_MAX));
        left[expert] -= part[expert];
      }
      observer.routed(&observer, &routing);
    }
  }
}

}  // namespace

void AddCounts(const RoutingCounts& more, RoutingCounts& sums) {
  for (const auto& [node, counts] : more) {
    std::vector<uint64_t>& sum = sums[node];
    sum.resize(std::max(sum.size(), counts.size()));
    std::transform(counts.begin(), counts.end(), sum.begin(), sum.begin(), std::plus());
  }
}

void LoadHistory::Add(std::shared_ptr<const RoutingWindow> window) {
  windows_.push_back(std::move(window));
  if (windows_.size() <= kMostHistoryWindows) return;
  const auto with_next = [&](size_t i) { return windows_[i]->choices + windows_[i + 1]->choices; };
  size_t lightest = 0;
  for (size_t i = 1; i + 1 < windows_.size(); ++i) {
    if (with_next(i) < with_next(lightest)) lightest = i;
  }
  const auto both = std::make_shared<RoutingWindow>(*windows_[lightest]);
  AddCounts(windows_[lightest + 1]->prefill, both->prefill);
  AddCounts(windows_[lightest + 1]->decode, both->decode);
  both->choices = with_next(lightest);
  windows_[lightest + 1] = both;
  windows_.erase(windows_.begin() + static_cast<ptrdiff_t>(lightest));
}

void LoadHistory::Replay(const gs_observer& observer,
                         const std::function<void()>& end_window) const {
  for (const auto& window : windows_) {
    // A recorder tells the stages apart by the length of the sequences.
    ReplayCounts(window->prefill, 2, observer);
    ReplayCounts(window->decode, 1, observer);
    end_window();
  }
}

std::string LoadHistory::StoreBytes(Host host) const {
  const auto recorder =
      host.Acquire<gs_load_recorder>("hotspot.recorder", "1", GS_LOAD_RECORDER_ID);
  const ScratchFolder scratch("load");
  const std::string path = scratch.path() + "/load.db";
  gs_recording* recording = nullptr;
  Check(recorder->create(recorder.self, path.c_str(), nullptr, nullptr, &recording));
  const std::shared_ptr<gs_recording> owned(recording, recorder->destroy);
  Replay(*recorder->observer(recording), [&] { Check(recorder->end_window(recording)); });
  Check(recorder->save(recording));
  return ReadFile(path, size_t{1} << 30);
}

}  // namespace gs::serve
