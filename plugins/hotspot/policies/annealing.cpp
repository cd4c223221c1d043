#include "policies/annealing.hpp"

#include <algorithm>

#include "policies/pressure.hpp"

namespace gs::hotspot {
namespace {

// It minimises the pressure plus a price for each move. The price follows demand, so that the moves
// hover around the budget; only placements within it are kept.
class Annealer {
 public:
  Annealer(const Layer& layer, std::span<const int32_t> origin, size_t max_moves,
           SearchContext& context, BestLayout& best)
      : layer_(layer),
        origin_(origin),
        max_moves_(max_moves),
        context_(context),
        random_(context.random()),
        best_(best),
        layout_(layer, best.experts, origin),
        pressure_(layer),
        nodes_(layer.nodes) {}

  void Run(double heat, const Allowance& allowance) {
    const size_t trials = layer_.slot_count();
    const size_t epochs = allowance.work / trials;
    double price = kFirstPrice;
    for (size_t epoch = 0; epoch < epochs && best_.imbalance > allowance.target; ++epoch) {
      context_.ThrowIfCancelled();
      const double left = 1 - static_cast<double>(epoch) / static_cast<double>(epochs);
      // The schedule scales with what there is to gain, be it a tenth or a thousandth.
      const double room = std::min(best_.imbalance - 1, kMostRoom * best_.imbalance) +
                          layer_.barrier() * heat * left;
      const double depth = room * (kLastDepth + (kFirstDepth - kLastDepth) * left);
      const double temperature = depth * room * (kLastHeat + kFirstHeat * heat * left);
      pressure_.CutOff(layout_, depth * static_cast<double>(layer_.ranks));
      ListSlots();
      for (size_t trial = 0; trial < trials; ++trial) Try(temperature, price);
      price *= layout_.moves() > max_moves_ ? kPriceStep : 1 / kPriceStep;
      price = std::clamp(price, kLeastPrice, kMostPrice);
    }
  }

 private:
  static constexpr double kMostRoom = 0.1;
  static constexpr double kFirstDepth = 0.1;  // The load that is cut off, for each rank.
  static constexpr double kLastDepth = 0.005;
  static constexpr double kFirstHeat = 3;
  static constexpr double kLastHeat = 0.2;
  static constexpr double kFirstPrice = 6;  // Prices are in temperatures.
  static constexpr double kLeastPrice = 0.1;
  static constexpr double kMostPrice = 1000;
  static constexpr double kPriceStep = 1.02;
  static constexpr size_t kOverdraft = 2;  // Moves beyond the budget.

  // Where changes are likely to pay. The lists may grow stale within an epoch.
  struct NodeSlots {
    std::vector<size_t> spare;
    std::vector<size_t> moved;
  };

  void ListSlots() {
    pressed_ranks_.clear();
    for (NodeSlots& node : nodes_) {
      node.spare.clear();
      node.moved.clear();
    }
    for (size_t rank = 0; rank < layer_.ranks; ++rank) {
      if (pressure_.On(layout_, rank) > 0) pressed_ranks_.push_back(rank);
      NodeSlots& node = nodes_[rank / layer_.node_ranks()];
      for (size_t slot = rank * layer_.slots; slot < (rank + 1) * layer_.slots; ++slot) {
        if (layout_.IsSpare(slot)) node.spare.push_back(slot);
        if (layout_.IsMove(rank, layout_.ExpertIn(slot))) node.moved.push_back(slot);
      }
    }
  }

  size_t NodeOf(size_t slot) const {
    return layer_.nodes == 1 ? 0 : layout_.RankOf(slot) / layer_.node_ranks();
  }
  size_t SlotOn(size_t rank) { return rank * layer_.slots + random_.Below(layer_.slots); }
  size_t SlotIn(size_t node) { return node * node_slots_ + random_.Below(node_slots_); }
  size_t PickOr(const std::vector<size_t>& slots, size_t node) {
    return slots.empty() ? SlotIn(node) : random_.Pick(slots);
  }

  // Takes an expert that is under pressure or has moved already, and gives it a spare slot, or a
  // slot whose expert takes a spare one, or swaps it.
  Change Propose() {
    const size_t pressed = SlotOn(pressed_ranks_.empty() ? 0 : random_.Pick(pressed_ranks_));
    const size_t node = random_.OneIn(4) ? random_.Below(layer_.nodes) : NodeOf(pressed);
    const NodeSlots& lists = nodes_[node];
    const size_t moved = PickOr(lists.moved, node);
    const size_t source = NodeOf(pressed) == node && random_.OneIn(2) ? pressed : moved;
    const size_t target = random_.OneIn(3) ? PickOr(lists.moved, node) : SlotIn(node);
    switch (random_.Below(8)) {
      case 0: {
        const size_t spare = PickOr(lists.spare, node);
        return {spare, layout_.ExpertIn(random_.OneIn(2) ? source : target), spare};
      }
      case 1: return {target, layout_.ExpertIn(source), PickOr(lists.spare, node)};
      case 2:
        if (!origin_.empty()) return ProposeReturn(moved, lists);
        [[fallthrough]];
      default: return layout_.Swap(source, target);
    }
  }

  // Brings back an expert that the slot's rank once held.
  Change ProposeReturn(size_t slot, const NodeSlots& lists) {
    const size_t rank = layout_.RankOf(slot);
    int32_t expert = origin_[SlotOn(rank)];
    for (size_t tries = 0; tries < layer_.slots && layout_.Holds(rank, expert); ++tries) {
      expert = origin_[SlotOn(rank)];
    }
    const size_t held_in = random_.Pick(layout_.SlotsOf(expert));
    if (NodeOf(held_in) != NodeOf(slot)) return layout_.Swap(slot, slot);  // Never allowed.
    if (random_.OneIn(2)) return layout_.Swap(held_in, slot);
    return {slot, expert, layout_.IsSpare(slot) ? slot : PickOr(lists.spare, NodeOf(slot))};
  }

  void Try(double temperature, double price) {
    const Change change = Propose();
    if (!layout_.Allows(change)) return;
    const int extra_moves = layout_.ExtraMoves(change);
    const size_t moves = layout_.moves() + extra_moves;
    if (moves > max_moves_ && moves - max_moves_ > kOverdraft) return;
    const double rise = pressure_.Rise(layout_, change);
    if (rise > temperature * (random_.Exponential() - price * extra_moves)) return;
    layout_.Apply(change);
    if (moves <= max_moves_ && (rise < 0 || extra_moves < 0)) best_.Offer(layout_);
  }

  const Layer& layer_;
  std::span<const int32_t> origin_;
  size_t max_moves_;
  size_t node_slots_ = layer_.slot_count() / layer_.nodes;
  SearchContext& context_;
  Random& random_;
  BestLayout& best_;
  Layout layout_;
  Pressure pressure_;
  std::vector<size_t> pressed_ranks_;
  std::vector<NodeSlots> nodes_;
};

}  // namespace

void Anneal(const Layer& layer, std::span<const int32_t> origin, size_t max_moves, double heat,
            const Allowance& allowance, SearchContext& context, BestLayout& best) {
  Annealer(layer, origin, max_moves, context, best).Run(heat, allowance);
}

}  // namespace gs::hotspot
