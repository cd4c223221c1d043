#include "experts/mover.hpp"

#include <algorithm>
#include <climits>
#include <numeric>

#include "experts/gathering.hpp"

namespace gs::distributed {
namespace {

bool PackAlike(gs::Communicator& ranks, std::span<const MoeLayer> layers) {
  std::string own;
  for (const MoeLayer& layer : layers) own += layer.layout();
  return std::ranges::all_of(GatherTexts(ranks, own),
                             [&](const std::string& each) { return each == own; });
}

// 1 if the rank gains the expert, and -1 if it loses it.
int ChangeOn(size_t rank, size_t expert, const LayerPlacement& now, const LayerPlacement& goal) {
  return static_cast<int>(goal.Holds(rank, expert)) - static_cast<int>(now.Holds(rank, expert));
}

}  // namespace

Mover::Mover(gs::Communicator& ranks, std::span<MoeLayer> layers)
    : ranks_(ranks), layers_(layers), ranks_pack_alike_(PackAlike(ranks, layers)) {}

void Mover::Begin(std::span<const int32_t> slots) {
  goals_.clear();
  for (size_t layer = 0; layer < layers_.size(); ++layer) {
    const size_t count = layers_[layer].placement().slots().size();
    goals_.emplace_back(layers_[layer].expert_count(), ranks_.rank_count(), slots.first(count));
    slots = slots.subspan(count);
    ListErrands(layer);
  }
}

// The next always goes where most room has been made, since a rank keeps its largest memory.
void Mover::ListErrands(size_t layer) {
  const LayerPlacement& now = layers_[layer].placement();
  const LayerPlacement& goal = goals_[layer];
  std::vector<size_t> left(now.expert_count());
  std::iota(left.begin(), left.end(), 0);
  std::erase_if(left, [&](size_t expert) {
    return std::ranges::equal(now.HoldersOf(expert), goal.HoldersOf(expert));
  });

  std::vector<int> gained(ranks_.rank_count());
  const auto crowding = [&](size_t expert) {
    int most = INT_MIN;
    for (const int32_t rank : goal.HoldersOf(expert)) {
      if (!now.Holds(rank, expert)) most = std::max(most, gained[rank]);
    }
    return most;
  };
  while (!left.empty()) {
    const auto next = std::ranges::min_element(left, {}, crowding);
    for (size_t rank = 0; rank < gained.size(); ++rank) {
      gained[rank] += ChangeOn(rank, *next, now, goal);
    }
    errands_.push_back({layer, *next});
    left.erase(next);
  }
}

size_t Mover::Advance(size_t most_bytes) {
  size_t moved = 0;
  while (!errands_.empty() && moved < most_bytes) {
    const Errand errand = errands_.front();
    moved += Carry(errand, most_bytes - moved);
    if (carried_bytes_ > 0) break;

    MoeLayer& layer = layers_[errand.layer];
    const LayerPlacement& goal = goals_[errand.layer];
    layer.placement().TakeHolders(errand.expert, goal);
    if (!goal.Holds(ranks_.rank(), errand.expert)) layer.Drop(errand.expert);
    errands_.pop_front();
    if (errands_.empty() || errands_.front().layer != errand.layer) layer.placement() = goal;
  }
  if (errands_.empty()) arrived_ = std::vector<std::byte>();
  return moved;
}

// Leaves carried_bytes_ at 0 once each rank that gains the expert holds it.
size_t Mover::Carry(const Errand& errand, size_t most_bytes) {
  MoeLayer& layer = layers_[errand.layer];
  const LayerPlacement& now = layer.placement();
  const LayerPlacement& goal = goals_[errand.layer];
  const auto gains = [&](size_t rank) { return ChangeOn(rank, errand.expert, now, goal) > 0; };
  if (std::ranges::none_of(goal.HoldersOf(errand.expert), gains)) return 0;
  if (!ranks_pack_alike_) {
    if (gains(ranks_.rank())) layer.Hold(errand.expert);
    return most_bytes;  // The ranks differ in its size too, but must agree on when to stop.
  }

  const size_t sender = now.HoldersOf(errand.expert).front();
  const size_t bytes = std::min(most_bytes, layer.expert_bytes() - carried_bytes_);
  const auto own = sender == ranks_.rank()
                       ? layer.Packed(errand.expert).subspan(carried_bytes_, bytes)
                       : std::span<const std::byte>();
  const auto piece = PartAs<std::byte>(ranks_.AllGather(own)[sender]);
  carried_bytes_ = (carried_bytes_ + bytes) % layer.expert_bytes();
  if (gains(ranks_.rank())) {
    arrived_.reserve(layer.expert_bytes());
    arrived_.insert(arrived_.end(), piece.begin(), piece.end());
    if (carried_bytes_ > 0) return bytes;
    layer.Adopt(errand.expert, arrived_);
    arrived_.clear();
  }
  return bytes;
}

}  // namespace gs::distributed
