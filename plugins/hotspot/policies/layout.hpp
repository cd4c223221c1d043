// A valid placement under edit, which keeps its rank loads and its count of moves up to date.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "policies/layer.hpp"

namespace gs::hotspot {

// `expert` enters `slot`. The expert that was there goes to `refuge`, whose own expert leaves.
// So it is a swap if `refuge` held `expert`; otherwise one replica passes from one expert to
// another, in one step if `refuge` is `slot` and in two if not.
struct Change {
  size_t slot = 0;
  int32_t expert = 0;
  size_t refuge = 0;
};

class Layout {
 public:
  // Moves are counted from `origin`; there are none if it is empty. The layer outlives this.
  Layout(const Layer& layer, SlotExperts experts, std::span<const int32_t> origin = {});

  const Layer& layer() const { return *layer_; }
  const SlotExperts& experts() const { return experts_; }
  size_t moves() const { return moves_; }

  int32_t ExpertIn(size_t slot) const { return experts_[slot]; }
  size_t RankOf(size_t slot) const { return rank_of_[slot]; }
  const std::vector<size_t>& SlotsOf(int32_t expert) const { return slots_of_[expert]; }
  bool IsSpare(size_t slot) const { return SlotsOf(ExpertIn(slot)).size() > 1; }
  bool Holds(size_t rank, int32_t expert) const { return held_[Pair(rank, expert)]; }
  bool IsMove(size_t rank, int32_t expert) const { return is_move_[Pair(rank, expert)]; }

  // Each has a value for each of the layer's loads.
  const double* Share(int32_t expert) const { return &shares_[expert * load_count_]; }
  const double* Load(size_t rank) const { return &rank_loads_[rank * load_count_]; }

  double Imbalance() const;

  Change Swap(size_t slot, size_t other) const { return {other, ExpertIn(slot), slot}; }
  bool IsSwap(const Change& change) const { return ExpertIn(change.refuge) == change.expert; }

  // Whether the placement stays valid, given that the change keeps within one node.
  bool Allows(const Change& change) const {
    if (!IsSwap(change) && !IsSpare(change.refuge)) return false;
    if (Holds(RankOf(change.slot), change.expert)) return false;
    return change.refuge == change.slot || !Holds(RankOf(change.refuge), ExpertIn(change.slot));
  }

  // From -2 to 2.
  int ExtraMoves(const Change& change) const {
    const int entering = ExtraMoves(change.slot, change.expert);
    if (change.refuge == change.slot) return entering;
    return entering + ExtraMoves(change.refuge, ExpertIn(change.slot));
  }

  // Returns the change that undoes it.
  Change Apply(const Change& change);

 private:
  size_t Pair(size_t rank, int32_t expert) const { return rank * layer_->experts + expert; }
  int ExtraMoves(size_t slot, int32_t expert) const {
    return int{IsMove(RankOf(slot), expert)} - int{IsMove(RankOf(slot), ExpertIn(slot))};
  }
  void SplitAmong(int32_t expert, size_t replicas);
  void Put(size_t slot, int32_t expert);

  const Layer* layer_;
  size_t load_count_;
  SlotExperts experts_;
  std::vector<size_t> rank_of_;  // A table is faster than dividing.
  std::vector<std::vector<size_t>> slots_of_;
  std::vector<bool> held_;
  std::vector<bool> is_move_;
  std::vector<double> shares_;
  std::vector<double> rank_loads_;
  size_t moves_ = 0;
};

// The best placement seen so far: the least imbalance, and then the fewest moves.
struct BestLayout {
  SlotExperts experts;
  double imbalance = std::numeric_limits<double>::infinity();
  size_t moves = 0;

  void Offer(const Layout& layout);
};

}  // namespace gs::hotspot
