// The choice is a knapsack in which one cost is a maximum. Taken in the order of their workspaces,
// the newest gear of a set is its neediest, so a set is summed up by its size, its own bytes and
// its saving; and only sets that no other of their size beats in both need to be kept.
#include "tuning/choice.hpp"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <numeric>

namespace gs::model {
namespace {

constexpr double kChanceOfFalseSaving = 0.001;
constexpr double kSmallestRelativeSaving = 0.01;
constexpr size_t kMaxRivalSets = 512;

// How many rounds a gear may lose, plus one, while a fair coin would seldom do as well.
size_t LossesThatCastDoubt(size_t rounds) {
  const auto tosses = static_cast<double>(rounds);
  double log_chance = -tosses * std::log(2.0);
  double chance_of_no_more = 0;
  for (size_t losses = 0;; ++losses) {
    chance_of_no_more += std::exp(log_chance);
    if (chance_of_no_more > kChanceOfFalseSaving) return losses;
    log_chance += std::log(static_cast<double>(rounds - losses) / static_cast<double>(losses + 1));
  }
}

struct GearSet {
  uint64_t own_bytes = 0;
  double saving = 0;
  std::bitset<kMaxCandidates> members;
};

// Leaves them in the order of both memory and saving.
void DropBeatenSets(std::vector<GearSet>& sets) {
  std::ranges::sort(sets, {},
                    [](const GearSet& set) { return std::pair(set.own_bytes, -set.saving); });
  std::vector<GearSet> kept;
  for (const GearSet& set : sets) {
    if (kept.empty() || set.saving > kept.back().saving) kept.push_back(set);
  }
  sets.clear();
  const size_t count = std::min(kept.size(), kMaxRivalSets);
  for (size_t i = 0; i < count; ++i) {
    sets.push_back(kept[i * (kept.size() - 1) / std::max<size_t>(count - 1, 1)]);
  }
}

}  // namespace

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

double ProvenSaving(std::vector<double> savings_ms, double fallback_ms) {
  const size_t losses = std::ranges::count_if(
      savings_ms, [&](double ms) { return ms <= kSmallestRelativeSaving * fallback_ms; });
  return losses < LossesThatCastDoubt(savings_ms.size()) ? Median(std::move(savings_ms)) : 0;
}

uint64_t MemoryOfGears(std::span<const GearOffer> offers, std::span<const size_t> chosen) {
  uint64_t workspace = 0;
  uint64_t own = 0;
  for (const size_t index : chosen) {
    workspace = std::max(workspace, offers[index].workspace_bytes);
    own += offers[index].own_bytes;
  }
  return workspace + own;
}

std::vector<size_t> ChooseGears(std::span<const GearOffer> offers, GearLimits limits) {
  std::vector<size_t> order(offers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t index) { return offers[index].workspace_bytes; });

  std::vector<std::vector<GearSet>> by_size(std::min(limits.count, offers.size()) + 1);
  by_size[0].emplace_back();
  for (const size_t index : order) {
    const GearOffer& offer = offers[index];
    if (offer.saving <= 0) continue;
    for (size_t size = by_size.size() - 1; size > 0; --size) {
      for (GearSet set : by_size[size - 1]) {
        set.own_bytes += offer.own_bytes;
        set.saving += offer.saving;
        set.members.set(index);
        if (set.own_bytes + offer.workspace_bytes <= limits.bytes) by_size[size].push_back(set);
      }
      DropBeatenSets(by_size[size]);
    }
  }

  GearSet best;
  for (const std::vector<GearSet>& sets : by_size) {
    if (!sets.empty() && sets.back().saving > best.saving) best = sets.back();
  }
  std::erase_if(order, [&](size_t index) { return !best.members[index]; });
  std::ranges::sort(order);
  return order;
}

}  // namespace gs::model
