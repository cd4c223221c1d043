#include "policies/mending.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>

namespace gs::hotspot {
namespace {

// Branch and bound. A node's moves are the larger of its vacated slots and its absent experts: each
// absent expert takes a vacated slot or a spare one, and any vacated slot left over takes a
// replica.
class NearestSearch {
 public:
  NearestSearch(const Layer& layer, std::span<const int32_t> current)
      : layer_(layer),
        per_node_(layer.groups / layer.nodes),
        kept_(layer.groups * layer.nodes),
        nodes_(layer.nodes),
        hope_(layer.groups + 1),
        grouping_(layer.groups) {
    std::vector<size_t> last_rank(layer.experts, layer.ranks);
    for (size_t slot = 0; slot < current.size(); ++slot) {
      const size_t rank = slot / layer.slots;
      const size_t node = rank / layer.node_ranks();
      const size_t before = std::exchange(last_rank[current[slot]], rank);
      Kept& kept = kept_[current[slot] / layer.group_size() * layer.nodes + node];
      if (before != rank) ++kept.slots;
      if (before / layer.node_ranks() != node) ++kept.experts;
    }
    for (size_t group = layer.groups; group-- > 0;) {
      const auto choices = std::span(kept_).subspan(group * layer.nodes, layer.nodes);
      hope_[group] = hope_[group + 1] + std::ranges::max(choices, {}, &Kept::slots).slots;
    }
  }

  Grouping Run() {
    Place(0, 0);
    return best_;
  }

 private:
  static constexpr size_t kMaxWork = 200'000;

  // What need not move.
  struct Kept {
    size_t slots = 0;
    size_t experts = 0;
    size_t groups = 0;
  };

  size_t Moves() const {
    size_t moves = 0;
    for (const Kept& node : nodes_) {
      moves += std::max(layer_.slot_count() / layer_.nodes - node.slots,
                        layer_.experts / layer_.nodes - node.experts);
    }
    return moves;
  }

  void Place(size_t group, size_t kept_slots) {
    if (kept_slots + hope_[group] + best_moves_ <= layer_.slot_count()) return;
    if (group == layer_.groups) {
      if (Moves() >= best_moves_) return;
      best_moves_ = Moves();
      best_ = grouping_;
      return;
    }
    std::vector<std::pair<size_t, size_t>> choices;
    for (size_t node = 0; node < layer_.nodes; ++node) {
      if (nodes_[node].groups == per_node_) continue;
      choices.emplace_back(kept_[group * layer_.nodes + node].slots, node);
    }
    std::ranges::sort(choices, std::greater());
    for (const auto& [slots, node] : choices) {
      work_ += layer_.nodes;
      if (work_ > kMaxWork && !best_.empty()) return;
      const Kept before = nodes_[node];
      const size_t experts = kept_[group * layer_.nodes + node].experts;
      grouping_[node * per_node_ + before.groups] = group;
      nodes_[node] = {before.slots + slots, before.experts + experts, before.groups + 1};
      Place(group + 1, kept_slots + slots);
      nodes_[node] = before;
    }
  }

  const Layer& layer_;
  size_t per_node_;
  std::vector<Kept> kept_;  // At [group * nodes + node], if the node gets the group.
  std::vector<Kept> nodes_;
  std::vector<size_t> hope_;  // The most slots that the groups from each one on can keep.
  Grouping grouping_;
  Grouping best_;
  size_t best_moves_ = layer_.slot_count() + 1;
  size_t work_ = 0;
};

// Mends one node, under the mean load.
class NodeMender {
 public:
  NodeMender(const Layer& mean, std::span<const size_t> groups, std::span<int32_t> slots)
      : layer_(mean), slots_(slots), replicas_(mean.experts), rank_loads_(mean.node_ranks()) {
    for (const size_t group : groups) {
      for (size_t i = 0; i < mean.group_size(); ++i) {
        experts_.push_back(static_cast<int32_t>(group * mean.group_size() + i));
      }
    }
  }

  void Run() {
    VacateMisplaced();
    std::vector<std::pair<double, int32_t>> absent;
    for (const int32_t expert : experts_) {
      if (replicas_[expert] == 0) absent.emplace_back(layer_.loads[expert], expert);
    }
    std::ranges::sort(absent, std::greater());
    while (vacant_.size() < absent.size()) VacateSpare();

    for (size_t slot = 0; slot < slots_.size(); ++slot) {
      if (slots_[slot] != kVacant) rank_loads_[slot / layer_.slots] += Share(slots_[slot], 0);
    }
    for (const auto& [load, expert] : absent) Fill(TakeLightestVacancy(), expert);
    while (!vacant_.empty()) {
      const size_t slot = TakeLightestVacancy();
      Fill(slot, BusiestAbsentFrom(slot / layer_.slots));
    }
  }

 private:
  static constexpr int32_t kVacant = -1;

  double Share(int32_t expert, double more_replicas) const {
    return layer_.loads[expert] / (static_cast<double>(replicas_[expert]) + more_replicas);
  }

  void Vacate(size_t slot) {
    slots_[slot] = kVacant;
    vacant_.push_back(slot);
  }

  void VacateMisplaced() {
    constexpr size_t kForeign = std::numeric_limits<size_t>::max();
    std::vector<size_t> allowed_from(layer_.experts, kForeign);  // The first rank.
    for (const int32_t expert : experts_) allowed_from[expert] = 0;
    for (size_t slot = 0; slot < slots_.size(); ++slot) {
      const size_t rank = slot / layer_.slots;
      if (rank < allowed_from[slots_[slot]]) {
        Vacate(slot);
      } else {
        allowed_from[slots_[slot]] = rank + 1;
        ++replicas_[slots_[slot]];
      }
    }
  }

  void VacateSpare() {
    const auto spare = std::ranges::min_element(slots_, {}, [&](int32_t expert) {
      const bool is_spare = expert != kVacant && replicas_[expert] > 1;
      return is_spare ? Share(expert, -1) : std::numeric_limits<double>::max();
    });
    --replicas_[*spare];
    Vacate(spare - slots_.begin());
  }

  size_t TakeLightestVacancy() {
    const auto lightest = std::ranges::min_element(
        vacant_, {}, [&](size_t slot) { return rank_loads_[slot / layer_.slots]; });
    const size_t slot = std::exchange(*lightest, vacant_.back());
    vacant_.pop_back();
    return slot;
  }

  int32_t BusiestAbsentFrom(size_t rank) const {
    std::vector<bool> held(layer_.experts);
    for (const int32_t expert : slots_.subspan(rank * layer_.slots, layer_.slots)) {
      if (expert != kVacant) held[expert] = true;
    }
    return std::ranges::max(experts_, {},
                            [&](int32_t expert) { return held[expert] ? -1 : Share(expert, 0); });
  }

  void Fill(size_t slot, int32_t expert) {
    slots_[slot] = expert;
    ++replicas_[expert];
    rank_loads_[slot / layer_.slots] += Share(expert, 0);
  }

  const Layer& layer_;
  std::span<int32_t> slots_;
  std::vector<int32_t> experts_;
  std::vector<size_t> replicas_;
  std::vector<double> rank_loads_;  // A guide only: a new replica does not lighten the others.
  std::vector<size_t> vacant_;
};

}  // namespace

Grouping NearestGrouping(const Layer& layer, std::span<const int32_t> current) {
  return NearestSearch(layer, current).Run();
}

SlotExperts Mend(const Layer& layer, std::span<const int32_t> current, const Grouping& grouping) {
  const Layer mean = layer.Averaged();
  SlotExperts experts(current.begin(), current.end());
  const size_t node_slots = layer.slot_count() / layer.nodes;
  for (size_t node = 0; node < layer.nodes; ++node) {
    const auto slots = std::span(experts).subspan(node * node_slots, node_slots);
    NodeMender(mean, GroupsOn(layer, grouping, node), slots).Run();
  }
  return experts;
}

}  // namespace gs::hotspot
