// draft/hot_experts.h: a model whose hot experts follow its load onto the device.
#pragma once

#include <deque>

#include "gearshift/draft/hot_experts.h"
#include "operators/split/split_layers.hpp"
#include "operators/split/swaps.hpp"

namespace gs::gpu {

class LiveSplit {
 public:
  explicit LiveSplit(size_t max_moves) : max_moves_(max_moves) {}

  // For the kernel.
  void Add(gs_device& device, SplitLayer& layer);
  void Count(size_t layer, size_t expert) { windows_.Count(layer, expert, 1); }

  const gs_arrangement& Meet(uint32_t flags);

 private:
  void Look();
  void MakeSlots();
  void MoveOne();
  void ListExperts();

  size_t max_moves_;
  gs_device* device_ = nullptr;
  std::vector<SplitLayer*> layers_;  // The device's.
  LoadWindows windows_;
  bool has_slots_ = false;
  bool can_move_ = true;

  std::deque<Swap> swaps_;
  gs_arrangement coming_{};  // The figures of those swaps.
  gs_arrangement arrangement_{.struct_size = sizeof(gs_arrangement), .place_count = 2};
  std::vector<int32_t> listed_experts_;
};

gs_hot_experts HotExpertsTable(decltype(gs_hot_experts::attach) attach);
gs_status* AttachLiveSplit(const gs_operators& kernels, gs_model_source* source, size_t max_moves,
                           gs_expert_split** out);

}  // namespace gs::gpu
