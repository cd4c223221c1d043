#include "policies/layout.hpp"

#include <algorithm>
#include <utility>

namespace gs::hotspot {

Layout::Layout(const Layer& layer, SlotExperts experts, std::span<const int32_t> origin)
    : layer_(&layer),
      load_count_(layer.load_count()),
      experts_(std::move(experts)),
      rank_of_(layer.slot_count()),
      slots_of_(layer.experts),
      held_(layer.ranks * layer.experts),
      is_move_(held_.size(), !origin.empty()),
      shares_(layer.loads.size()),
      rank_loads_(layer.ranks * load_count_) {
  for (size_t slot = 0; slot < origin.size(); ++slot) {
    is_move_[Pair(slot / layer.slots, origin[slot])] = false;
  }
  for (size_t slot = 0; slot < experts_.size(); ++slot) {
    const size_t rank = rank_of_[slot] = slot / layer.slots;
    slots_of_[experts_[slot]].push_back(slot);
    held_[Pair(rank, experts_[slot])] = true;
    if (IsMove(rank, experts_[slot])) ++moves_;
  }
  for (int32_t expert = 0; std::cmp_less(expert, layer.experts); ++expert) {
    SplitAmong(expert, SlotsOf(expert).size());
  }
}

double Layout::Imbalance() const {
  double imbalance = 0;
  for (size_t i = 0; i < load_count_; ++i) {
    double peak = 0;
    for (size_t rank = 0; rank < layer_->ranks; ++rank) peak = std::max(peak, Load(rank)[i]);
    imbalance += layer_->weights[i] * peak;
  }
  return imbalance;
}

Change Layout::Apply(const Change& change) {
  const int32_t displaced = ExpertIn(change.slot);
  const int32_t leaving = ExpertIn(change.refuge);
  moves_ += ExtraMoves(change);
  if (!IsSwap(change)) {
    SplitAmong(change.expert, SlotsOf(change.expert).size() + 1);
    SplitAmong(leaving, SlotsOf(leaving).size() - 1);
  }
  Put(change.slot, change.expert);
  if (change.refuge != change.slot) Put(change.refuge, displaced);
  return {change.refuge, leaving, change.slot};
}

void Layout::SplitAmong(int32_t expert, size_t replicas) {
  for (size_t i = 0; i < load_count_; ++i) {
    const double share = layer_->load(expert, i) / static_cast<double>(replicas);
    const double shift = share - std::exchange(shares_[expert * load_count_ + i], share);
    for (const size_t slot : SlotsOf(expert)) rank_loads_[RankOf(slot) * load_count_ + i] += shift;
  }
}

void Layout::Put(size_t slot, int32_t expert) {
  const size_t rank = RankOf(slot);
  const int32_t previous = std::exchange(experts_[slot], expert);
  std::vector<size_t>& previous_slots = slots_of_[previous];
  *std::ranges::find(previous_slots, slot) = previous_slots.back();
  previous_slots.pop_back();
  slots_of_[expert].push_back(slot);
  held_[Pair(rank, previous)] = false;
  held_[Pair(rank, expert)] = true;
  for (size_t i = 0; i < load_count_; ++i) {
    rank_loads_[rank * load_count_ + i] += Share(expert)[i] - Share(previous)[i];
  }
}

void BestLayout::Offer(const Layout& layout) {
  const double offered = layout.Imbalance();
  if (offered > imbalance + (layout.moves() < moves ? kLoadNoise : -kLoadNoise)) return;
  experts = layout.experts();
  imbalance = offered;
  moves = layout.moves();
}

}  // namespace gs::hotspot
