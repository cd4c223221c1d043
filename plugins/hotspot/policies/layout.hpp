// A valid placement under edit, which keeps its ranks' loads and its count of moves up to date.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "policies/forecast.hpp"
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
  // Moves are counted from `origin`; there are none if it is empty. It borrows all but `experts`.
  Layout(const Layer& layer, const Forecast& forecast, SlotExperts experts,
         std::span<const int32_t> origin = {});

  const Layer& layer() const { return *layer_; }
  const Forecast& forecast() const { return *forecast_; }
  const SlotExperts& experts() const { return experts_; }
  std::span<const int32_t> origin() const { return origin_; }
  size_t moves() const { return moves_; }

  int32_t ExpertIn(size_t slot) const { return experts_[slot]; }
  size_t RankOf(size_t slot) const { return rank_of_[slot]; }
  const std::vector<size_t>& SlotsOf(int32_t expert) const { return slots_of_[expert]; }
  bool IsSpare(size_t slot) const { return SlotsOf(ExpertIn(slot)).size() > 1; }
  bool Holds(size_t rank, int32_t expert) const { return held_[Pair(rank, expert)]; }
  bool IsMove(size_t rank, int32_t expert) const { return is_move_[Pair(rank, expert)]; }

  const Moments& LoadIn(size_t slot) const { return slot_loads_[slot]; }
  const Moments& LoadOn(size_t rank) const { return rank_loads_[rank]; }

  Change Swap(size_t slot, size_t other) const { return {other, ExpertIn(slot), slot}; }
  bool IsSwap(const Change& change) const { return ExpertIn(change.refuge) == change.expert; }

  // Whether it is a swap in which both replicas take their loads along, and no other's changes.
  bool IsPlainSwap(const Change& change) const {
    return IsSwap(change) && !DependsOnPlace(change.expert) &&
           !DependsOnPlace(ExpertIn(change.slot));
  }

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

  // The ranks whose load the last change altered, each once.
  std::span<const size_t> touched() const { return touched_; }

  // Adds up the ranks' loads again, since rounding errors pile up over many changes.
  void Recount();

 private:
  size_t Pair(size_t rank, int32_t expert) const { return rank * layer_->experts + expert; }
  int ExtraMoves(size_t slot, int32_t expert) const {
    return int{IsMove(RankOf(slot), expert)} - int{IsMove(RankOf(slot), ExpertIn(slot))};
  }
  // One replica or two share alike wherever they are.
  bool DependsOnPlace(int32_t expert) const { return place_matters_ && SlotsOf(expert).size() > 2; }
  void Put(size_t slot, int32_t expert);
  void Share(int32_t expert);
  void SetLoad(size_t slot, const Moments& load);

  const Layer* layer_;
  const Forecast* forecast_;
  bool place_matters_;
  SlotExperts experts_;
  std::span<const int32_t> origin_;
  std::vector<size_t> rank_of_;                // A table is faster than dividing.
  std::vector<std::vector<size_t>> slots_of_;  // Ascending.
  std::vector<bool> held_;
  std::vector<bool> is_move_;
  std::vector<Moments> slot_loads_;
  std::vector<Moments> rank_loads_;
  size_t moves_ = 0;

  std::vector<size_t> touched_;
  std::vector<uint8_t> is_touched_;
  std::vector<size_t> holders_;  // Scratch for Share, like parts_.
  std::vector<double> parts_;
};

}  // namespace gs::hotspot
