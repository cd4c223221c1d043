#include "policies/layout.hpp"

#include <algorithm>
#include <utility>

namespace gs::hotspot {

Layout::Layout(const Layer& layer, const Forecast& forecast, SlotExperts experts,
               std::span<const int32_t> origin)
    : layer_(&layer),
      forecast_(&forecast),
      place_matters_(layer.place_matters()),
      experts_(std::move(experts)),
      origin_(origin),
      rank_of_(layer.slot_count()),
      slots_of_(layer.experts),
      held_(layer.ranks * layer.experts),
      is_move_(held_.size(), !origin.empty()),
      slot_loads_(layer.slot_count()),
      rank_loads_(layer.ranks),
      is_touched_(layer.ranks) {
  for (size_t slot = 0; slot < origin.size(); ++slot) {
    is_move_[Pair(slot / layer.slots, origin[slot])] = false;
  }
  for (size_t slot = 0; slot < experts_.size(); ++slot) {
    const size_t rank = rank_of_[slot] = slot / layer.slots;
    slots_of_[experts_[slot]].push_back(slot);
    held_[Pair(rank, experts_[slot])] = true;
    if (IsMove(rank, experts_[slot])) ++moves_;
  }
  for (int32_t expert = 0; std::cmp_less(expert, layer.experts); ++expert) Share(expert);
}

Change Layout::Apply(const Change& change) {
  for (const size_t rank : touched_) is_touched_[rank] = 0;
  touched_.clear();
  const int32_t displaced = ExpertIn(change.slot);
  const int32_t leaving = ExpertIn(change.refuge);
  const bool is_plain = IsPlainSwap(change);
  moves_ += ExtraMoves(change);
  Put(change.slot, change.expert);
  if (change.refuge != change.slot) Put(change.refuge, displaced);
  if (is_plain) {
    const Moments load = LoadIn(change.slot);
    SetLoad(change.slot, LoadIn(change.refuge));
    SetLoad(change.refuge, load);
  } else {
    Share(change.expert);
    Share(displaced);
    if (leaving != change.expert && leaving != displaced) Share(leaving);
  }
  return {change.refuge, leaving, change.slot};
}

void Layout::Recount() {
  std::ranges::fill(rank_loads_, Moments{});
  for (size_t slot = 0; slot < experts_.size(); ++slot) rank_loads_[RankOf(slot)] += LoadIn(slot);
}

void Layout::Put(size_t slot, int32_t expert) {
  const int32_t previous = std::exchange(experts_[slot], expert);
  std::erase(slots_of_[previous], slot);
  slots_of_[expert].insert(std::ranges::lower_bound(slots_of_[expert], slot), slot);
  held_[Pair(RankOf(slot), previous)] = false;
  held_[Pair(RankOf(slot), expert)] = true;
}

void Layout::Share(int32_t expert) {
  const std::vector<size_t>& slots = SlotsOf(expert);
  const Moments& load = forecast_->experts[expert];
  if (!DependsOnPlace(expert)) {
    const Moments part = load.Part(static_cast<float>(layer_->PlannedPart(slots.size())));
    for (const size_t slot : slots) SetLoad(slot, part);
    return;
  }
  holders_.clear();
  for (const size_t slot : slots) holders_.push_back(RankOf(slot));
  parts_.resize(slots.size());
  layer_->dispatch.Split(holders_, layer_->ranks, parts_);
  for (size_t i = 0; i < slots.size(); ++i) {
    SetLoad(slots[i], load.Part(static_cast<float>(parts_[i])));
  }
}

void Layout::SetLoad(size_t slot, const Moments& load) {
  const size_t rank = RankOf(slot);
  rank_loads_[rank] += load - slot_loads_[slot];
  slot_loads_[slot] = load;
  if (std::exchange(is_touched_[rank], 1) == 0) touched_.push_back(rank);
}

}  // namespace gs::hotspot
