#include "experts/placement.hpp"

#include <algorithm>

#include "gearshift/cpp/expert_load.hpp"

namespace gs::distributed {

LayerPlacement::LayerPlacement(size_t experts, size_t ranks, std::span<const int32_t> slots)
    : ranks_(ranks), slots_(slots.begin(), slots.end()), holders_(experts), turns_(experts) {
  const size_t slots_per_rank = slots.size() / ranks;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    holders_.at(slots[slot]).push_back(static_cast<int32_t>(slot / slots_per_rank));
  }
}

LayerPlacement LayerPlacement::Contiguous(size_t experts, size_t ranks) {
  const size_t slots_per_rank = (experts + ranks - 1) / ranks;
  std::vector<int32_t> slots;
  for (size_t rank = 0; rank < ranks; ++rank) {
    const size_t first = rank * experts / ranks;
    const size_t last = std::max(first + 1, (rank + 1) * experts / ranks) - 1;
    // A short run repeats its last expert, which leaves a slot for a plan to fill.
    for (size_t slot = 0; slot < slots_per_rank; ++slot) {
      slots.push_back(static_cast<int32_t>(std::min(first + slot, last)));
    }
  }
  return {experts, ranks, slots};
}

gs_placement LayerPlacement::view() const {
  return {.struct_size = sizeof(gs_placement),
          .layer_count = 1,
          .rank_count = ranks_,
          .slots_per_rank = slots_.size() / ranks_,
          .experts = slots_.data()};
}

bool LayerPlacement::Holds(size_t rank, size_t expert) const {
  return std::ranges::binary_search(holders_[expert], static_cast<int32_t>(rank));
}

size_t LayerPlacement::CountHeld(size_t rank) const {
  size_t count = 0;
  for (size_t expert = 0; expert < holders_.size(); ++expert) count += Holds(rank, expert) ? 1 : 0;
  return count;
}

std::vector<LayerPlacement> ReadLayerPlacements(Feature<gs_planner> planner,
                                                const std::string& path,
                                                std::span<const size_t> expert_counts,
                                                size_t ranks) {
  Require(!expert_counts.empty(), path, ": the model has no MoE node, so no placement fits it");
  const auto [fewest, experts] = std::ranges::minmax(expert_counts);
  Require(fewest == experts, path, ": the model has MoE layers of ", fewest, " and of ", experts,
          " experts, but a placement file has one count for all");

  const LoadShape model{
      .layers = expert_counts.size(), .columns = experts, .experts = experts, .ranks = ranks};
  const gs_load_shape view = model.view();
  Placement file;
  const auto take = [](void* context, const gs_placement* placement) {
    return Guard(
        [&] { *static_cast<Placement*>(context) = Placement::From(ReadStruct(placement)); });
  };
  WithContext(
      [&] { Check(planner->read_placement(planner.self, path.c_str(), &view, {&file, take})); },
      "placing the model's ", model.layers, " x ", experts, " experts");
  Require(file.ranks == ranks, path, ": it is for ", file.ranks, " ranks, but the job has ", ranks);

  std::vector<LayerPlacement> layers;
  layers.reserve(file.layers);
  for (size_t layer = 0; layer < file.layers; ++layer) {
    layers.emplace_back(experts, ranks, file.Layer(layer));
  }
  return layers;
}

}  // namespace gs::distributed
