#include "policies/annealing.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace gs::hotspot {
namespace {

// Draws changes, most often those that are likely to pay. Its lists may grow stale between surveys.
class Proposer {
 public:
  Proposer(const Risk& risk, Random& random)
      : risk_(risk),
        layout_(risk.layout()),
        layer_(layout_.layer()),
        random_(random),
        node_slots_(layer_.slot_count() / layer_.nodes),
        node_experts_(layer_.experts / layer_.nodes),
        nodes_(layer_.nodes),
        by_share_(layer_.experts),
        positions_(layer_.experts) {
    std::iota(by_share_.begin(), by_share_.end(), 0);
  }

  void Survey() {
    std::ranges::fill(nodes_, NodeSlots{});
    for (size_t slot = 0; slot < layer_.slot_count(); ++slot) {
      NodeSlots& node = nodes_[NodeOf(slot)];
      if (layout_.IsSpare(slot)) node.spare.push_back(slot);
      if (layout_.IsMove(layout_.RankOf(slot), layout_.ExpertIn(slot))) node.moved.push_back(slot);
    }
    std::vector<std::tuple<size_t, float, int32_t>> keys;
    keys.reserve(by_share_.size());
    for (const int32_t expert : by_share_) {
      const size_t slot = layout_.SlotsOf(expert).front();
      keys.emplace_back(NodeOf(slot), layout_.LoadIn(slot).mean, expert);
    }
    if (!std::ranges::is_sorted(keys)) std::ranges::sort(keys);
    for (size_t at = 0; at < keys.size(); ++at) {
      by_share_[at] = std::get<2>(keys[at]);
      positions_[by_share_[at]] = at;
    }
  }

  // It need not be allowed.
  Change Propose() {
    size_t source = SlotOn(PressedRank());
    const size_t node = NodeOf(source);
    const NodeSlots& lists = nodes_[node];
    if (!lists.moved.empty() && random_.OneIn(2)) {
      source = random_.Pick(lists.moved);
      if (random_.OneIn(3)) return ProposeReturn(source, lists);
      if (random_.OneIn(3)) return layout_.Swap(source, random_.Pick(lists.moved));
    }
    if (!lists.spare.empty() && random_.OneIn(6)) {
      const size_t spare = random_.Pick(lists.spare);
      return {random_.OneIn(2) ? spare : SlotIn(node), layout_.ExpertIn(source), spare};
    }
    return layout_.Swap(source, random_.OneIn(4) ? SlotIn(node) : SlotLike(source, node));
  }

 private:
  struct NodeSlots {
    std::vector<size_t> spare;
    std::vector<size_t> moved;
  };

  size_t NodeOf(size_t slot) const { return layer_.nodes == 1 ? 0 : slot / node_slots_; }
  size_t SlotOn(size_t rank) { return rank * layer_.slots + random_.Below(layer_.slots); }
  size_t SlotIn(size_t node) { return node * node_slots_ + random_.Below(node_slots_); }

  size_t PressedRank() {
    const size_t rank = random_.Below(layer_.ranks);
    const size_t other = random_.Below(layer_.ranks);
    return risk_.On(other) > risk_.On(rank) ? other : rank;
  }

  // One whose replica has about the same mean load, so that a swap leaves the means balanced.
  size_t SlotLike(size_t slot, size_t node) {
    constexpr size_t kReach = 20;
    const size_t at = positions_[layout_.ExpertIn(slot)];
    const size_t first = std::max(at, node * node_experts_ + kReach) - kReach;
    const size_t end = std::min(at + kReach + 1, (node + 1) * node_experts_);
    return random_.Pick(layout_.SlotsOf(by_share_[first + random_.Below(end - first)]));
  }

  // Brings back an expert that the slot's rank once held.
  Change ProposeReturn(size_t slot, const NodeSlots& lists) {
    const size_t rank = layout_.RankOf(slot);
    int32_t expert = layout_.origin()[SlotOn(rank)];
    for (size_t tries = 0; tries < layer_.slots && layout_.Holds(rank, expert); ++tries) {
      expert = layout_.origin()[SlotOn(rank)];
    }
    const size_t held_in = random_.Pick(layout_.SlotsOf(expert));
    if (NodeOf(held_in) != NodeOf(slot)) return layout_.Swap(slot, slot);  // Never allowed.
    if (lists.spare.empty() || !random_.OneIn(4)) return layout_.Swap(held_in, slot);
    return {slot, expert, layout_.IsSpare(slot) ? slot : random_.Pick(lists.spare)};
  }

  const Risk& risk_;
  const Layout& layout_;
  const Layer& layer_;
  Random& random_;
  size_t node_slots_;
  size_t node_experts_;
  std::vector<NodeSlots> nodes_;
  std::vector<int32_t> by_share_;  // The experts, by node and then by the load on a replica.
  std::vector<size_t> positions_;  // Of each expert in by_share_.
};

// How warm the search is, with a share of its work `left`. It scales with what there is to gain, be
// that a tenth or a thousandth.
double Temperature(const Risk& risk, double heat, double left) {
  const Layer& layer = risk.layout().layer();
  // With few slots each change is coarse, and the way to a better layout leads through worse ones.
  const double barrier = 1000 / static_cast<double>(layer.slot_count() * layer.slot_count());
  const double room = std::max(risk.peak() - risk.aim().floor, 0.0) + barrier * left;
  return heat * room / static_cast<double>(layer.ranks) * (0.0003 + 0.015 * left * left);
}

}  // namespace

void Anneal(Risk risk, double heat, size_t work, SearchContext& context, BestLayout& best) {
  constexpr double kFirstBlur = 0.3;
  constexpr double kLastBlur = 0.05;
  constexpr double kTollStep = 1.1;
  const Layout& layout = risk.layout();
  const Aim& aim = risk.aim();
  // A fresh layout has good replica counts, and where moves are free nothing would bring them back.
  const double passing_warmth = layout.origin().empty() ? 0.1 : 1;
  // Under a budget, a toll on each move follows demand, so that some moves stay free to be spent.
  double toll = 4;  // In temperatures.
  Proposer proposer(risk, context.random());
  for (size_t misses = 0; risk.work() + misses < work;) {
    context.ThrowIfCancelled();
    const double left = 1 - static_cast<double>(risk.work() + misses) / static_cast<double>(work);
    risk.Focus(kLastBlur + (kFirstBlur - kLastBlur) * left);
    best.Offer(risk);
    proposer.Survey();
    const double temperature = Temperature(risk, heat, left);
    toll =
        std::clamp(layout.moves() < aim.max_moves ? toll / kTollStep : toll * kTollStep, 0.1, 1e3);
    const double price = aim.move_price + (aim.max_moves < SIZE_MAX ? toll * temperature : 0);
    for (size_t trial = 0; trial < 4 * layout.layer().slot_count(); ++trial) {
      const Change change = proposer.Propose();
      if (!risk.Allows(change)) {
        ++misses;
        continue;
      }
      const double warmth = temperature * (layout.IsSwap(change) ? 1 : passing_warmth);
      const double rise = risk.Rise(change) + price * layout.ExtraMoves(change);
      if (rise < warmth * context.random().Exponential()) risk.Apply(change);
    }
  }
  risk.Focus(0);
  best.Offer(risk);
}

}  // namespace gs::hotspot
