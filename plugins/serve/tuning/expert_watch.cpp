#include "tuning/expert_watch.hpp"

#include <algorithm>
#include <numeric>

namespace gs::serve {
namespace {

constexpr std::chrono::seconds kWindowTime(1);
constexpr size_t kWindowsInHeatMap = 10;
constexpr size_t kShownWindows = 120;
constexpr size_t kShownRebalances = 32;

template <typename Item>
void KeepLast(size_t count, Item item, std::deque<Item>& items) {
  if (items.size() == count) items.pop_front();
  items.push_back(std::move(item));
}

void AddWindow(const RoutingWindow& window, RoutingCounts& sums) {
  AddCounts(window.prefill, sums);
  AddCounts(window.decode, sums);
}

double MostOverMean(std::span<const double> loads) {
  const double all = std::reduce(loads.begin(), loads.end());
  return all > 0 ? std::ranges::max(loads) * static_cast<double>(loads.size()) / all : 1;
}

double AgeOf(std::chrono::steady_clock::time_point time) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - time).count();
}

}  // namespace

ExpertWatch::ExpertWatch()
    : gs_observer{sizeof(gs_observer), [](const gs_observer* self, const gs_routing* routing) {
                    auto* watch = static_cast<ExpertWatch*>(const_cast<gs_observer*>(self));
                    gs_status_free(Guard([&] { watch->Hear(*routing); }));
                  }} {}

void ExpertWatch::Hear(const gs_routing& routing) {
  const std::scoped_lock lock(mutex_);
  std::vector<uint64_t>& sums = step_[routing.node_index];
  sums.resize(std::max(sums.size(), routing.expert_count));
  for (size_t expert = 0; expert < routing.expert_count; ++expert) {
    sums[expert] += routing.counts[expert];
    step_choices_ += routing.counts[expert];
  }
  has_single_tokens_ = routing.sequence_length == 1;
}

void ExpertWatch::EndStep(std::optional<bool> is_decoding) {
  const Time now = std::chrono::steady_clock::now();
  const std::scoped_lock lock(mutex_);
  if (step_choices_ > 0) {
    if (open_.choices == 0) opened_ = now;
    AddCounts(step_, is_decoding.value_or(has_single_tokens_) ? open_.decode : open_.prefill);
    open_.choices += std::exchange(step_choices_, 0);
    for (auto& [node, counts] : step_) std::ranges::fill(counts, 0);
  }
  if (now - opened_ >= kWindowTime) CloseWindow();
}

void ExpertWatch::CloseWindow() {
  if (open_.choices == 0) return;
  KeepLast(kShownWindows, BalanceOf(open_), balances_);
  totals_.imbalance = balances_.back().imbalance;
  KeepLast(kWindowsInHeatMap, std::make_shared<const RoutingWindow>(std::exchange(open_, {})),
           recent_);
  history_.Add(recent_.back());
}

// Ranks wait for the busiest in each layer. With no ranks to compare, it is the experts' imbalance.
ExpertWatch::Balance ExpertWatch::BalanceOf(const RoutingWindow& window) const {
  RoutingCounts counts;
  AddWindow(window, counts);
  const bool is_placed = placement_.layers == counts.size();
  Balance balance{.end = std::chrono::steady_clock::now(),
                  .place_loads = std::vector<double>(placement_.places)};
  size_t layer = 0;
  for (const auto& [node, tokens] : counts) {
    const std::vector<double> experts(tokens.begin(), tokens.end());
    std::vector<double> places(placement_.places);
    std::vector<double> copies(experts.size());
    const auto for_each_slot = [&](const auto& visit) {
      for (size_t place = 0; is_placed && place < places.size(); ++place) {
        for (const int32_t expert : placement_.Row(layer, place)) {
          if (expert >= 0) visit(place, expert);
        }
      }
    };
    for_each_slot([&](size_t, size_t expert) { ++copies.at(expert); });
    for_each_slot(
        [&](size_t at, size_t expert) { places[at] += experts[expert] / copies[expert]; });
    if (!is_placed) places[0] = std::reduce(experts.begin(), experts.end());

    std::ranges::transform(places, balance.place_loads, balance.place_loads.begin(), std::plus());
    balance.imbalance += MostOverMean(is_placed && places_ == Places::kRanks ? places : experts);
    ++layer;
  }
  balance.imbalance /= static_cast<double>(counts.size());
  return balance;
}

void ExpertWatch::Arrange(const gs_arrangement& arrangement, Places places) {
  Placement now{arrangement.layer_count, arrangement.place_count, arrangement.slots_per_place};
  now.experts.assign(arrangement.experts,
                     arrangement.experts + now.layers * now.places * now.slots);
  const std::scoped_lock lock(mutex_);
  CloseWindow();
  places_ = places;
  const Placement before = std::exchange(placement_, now);
  if (arrangement.rebalances == 0) return;

  KeepLast(kShownRebalances, Move{std::chrono::steady_clock::now(), arrangement}, moves_);
  ++totals_.rebalances;
  totals_.moves += arrangement.moves;
  last_moved_.clear();
  for (size_t layer = 0; layer < before.layers; ++layer) {
    for (size_t place = 0; place < now.places; ++place) {
      for (const int32_t expert : now.Row(layer, place)) {
        if (expert < 0 || std::ranges::count(before.Row(layer, place), expert) > 0) continue;
        last_moved_.emplace_back(layer, expert);
      }
    }
  }
}

Json ExpertWatch::Figures() const {
  std::unique_lock lock(mutex_);
  if (step_.empty() && placement_.layers == 0) return nullptr;
  // A step counts once it has ended, as it does in the store.
  RoutingCounts counts;
  for (const auto& [node, tokens] : step_) counts[node].resize(tokens.size());
  AddWindow(open_, counts);
  const auto recent = recent_;
  const Placement placement = placement_;
  const Places places = places_;
  const auto balances = balances_;
  const auto moves = moves_;
  const auto last_moved = last_moved_;
  lock.unlock();

  for (const auto& window : recent) AddWindow(*window, counts);
  size_t experts = placement.experts.empty() ? 0 : std::ranges::max(placement.experts) + 1;
  for (const auto& [node, tokens] : counts) experts = std::max(experts, tokens.size());
  const size_t layers = std::max(counts.size(), placement.layers);
  std::vector<uint64_t> load(layers * experts);
  size_t layer = 0;
  for (const auto& [node, tokens] : counts) std::ranges::copy(tokens, &load[experts * layer++]);

  Json figures{{"layers", layers}, {"experts", experts},       {"ranks", placement.places},
               {"load", load},     {"windows", Json::array()}, {"rebalances", Json::array()}};
  if (placement.layers > 0) figures["placement"] = placement.experts;
  if (places == Places::kCpuAndDevice) figures["places"] = {"cpu", "device"};
  for (const Balance& window : balances) {
    figures["windows"].push_back({{"age_seconds", AgeOf(window.end)},
                                  {"imbalance", window.imbalance},
                                  {"rank_load", window.place_loads}});
  }
  for (const auto& [end, move] : moves) {
    figures["rebalances"].push_back({{"age_seconds", AgeOf(end)},
                                     {"to", places == Places::kRanks ? "ranks" : "device"},
                                     {"moves", move.moves},
                                     {"before", move.before},
                                     {"after", move.after},
                                     {"pause_seconds", move.longest_pause_seconds}});
  }
  for (const auto& [row, expert] : last_moved) {
    figures["rebalances"].back()["moved"].push_back(row * experts + expert);
  }
  return figures;
}

std::optional<ExpertWatch::Totals> ExpertWatch::totals() const {
  const std::scoped_lock lock(mutex_);
  if (step_.empty() && placement_.layers == 0) return std::nullopt;
  return totals_;
}

LoadHistory ExpertWatch::History() const {
  const std::scoped_lock lock(mutex_);
  LoadHistory history = history_;
  if (open_.choices > 0) history.Add(std::make_shared<const RoutingWindow>(open_));
  return history;
}

}  // namespace gs::serve
