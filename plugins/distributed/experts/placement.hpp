// Which ranks hold each expert of one MoE layer, and whose turn it is among an expert's replicas.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "gearshift/cpp/host.hpp"
#include "gearshift/planner.h"

namespace gs::distributed {

class LayerPlacement {
 public:
  LayerPlacement() = default;
  // Takes the expert in each slot of each rank. Every expert must have a slot.
  LayerPlacement(size_t experts, size_t ranks, std::span<const int32_t> slots);

  // Each rank gets a run of consecutive experts, and the runs differ by at most one. Ranks that
  // outnumber the experts hold replicas.
  static LayerPlacement Contiguous(size_t experts, size_t ranks);

  std::span<const int32_t> slots() const { return slots_; }
  gs_placement view() const;

  size_t expert_count() const { return holders_.size(); }
  std::span<const int32_t> HoldersOf(size_t expert) const { return holders_[expert]; }
  bool Holds(size_t rank, size_t expert) const;
  size_t CountHeld(size_t rank) const;

  // One expert's part of a change. The slots are out of date until all of it has been made.
  void TakeHolders(size_t expert, const LayerPlacement& goal) {
    holders_[expert] = goal.holders_[expert];
  }

  // The rank for the sender's next token. Replicas take turns, and the turn outlasts a request, so
  // they share evenly even if tokens come one at a time. Senders start at different replicas.
  int32_t NextHolder(size_t expert, size_t sender) {
    const std::vector<int32_t>& holders = holders_[expert];
    return holders.size() == 1 ? holders[0] : holders[(sender + turns_[expert]++) % holders.size()];
  }

 private:
  size_t ranks_ = 0;
  std::vector<int32_t> slots_;
  std::vector<std::vector<int32_t>> holders_;  // For each expert, the rank of each of its slots.
  std::vector<size_t> turns_;
};

// Takes the number of experts in each MoE layer, and refuses a file that does not fit.
std::vector<LayerPlacement> ReadLayerPlacements(Feature<gs_planner> planner,
                                                const std::string& path,
                                                std::span<const size_t> expert_counts,
                                                size_t ranks);

}  // namespace gs::distributed
