// One MoE node as a rank sees it: where all its experts are, and the ones that are here.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "experts/placement.hpp"
#include "gearshift/cpp/collectives.hpp"
#include "gearshift/cpp/operator.hpp"
#include "gearshift/cpp/tracing.hpp"
#include "gearshift/experts.h"

namespace gs::distributed {

// experts.h describes the calls that pass through to the backend.
class MoeLayer {
 public:
  // Holds no expert until Place.
  MoeLayer(const gs_experts* backend, const Launch& launch);

  size_t node_index() const { return node_index_; }
  size_t expert_count() const { return info_.expert_count; }
  size_t k() const { return info_.k; }
  size_t width() const { return info_.row_bytes / sizeof(float); }  // Of a row as it travels.
  std::string_view layout() const { return info_.layout; }
  std::span<const uint64_t> weight_digests() const { return weight_digests_; }

  const LayerPlacement& placement() const { return placement_; }
  LayerPlacement& placement() { return placement_; }

  // Leaves the rank holding exactly its experts. Those that it had already stay as they are.
  void Place(LayerPlacement placement, size_t rank);

  // The same, but experts come from the ranks that hold them, and not from the model's files. All
  // ranks call it, and their layouts must be equal.
  void Move(LayerPlacement placement, gs::Communicator& ranks);

  void Route(Node node, gs_expert_choice* choices, uint32_t* counts) const {
    Check(backend_->route(layer_.get(), node.get(), choices, counts));
  }
  size_t WorkspaceBytes(size_t tasks) const {
    return backend_->workspace_bytes(layer_.get(), tasks);
  }
  void Run(std::span<const gs_expert_task> tasks, void* workspace, const gs_tracer* tracer) const;
  void Mix(std::span<const gs_expert_choice> choices, const void* const* results,
           float* rows) const {
    backend_->mix(layer_.get(), choices.data(), results, choices.size() / k(), rows);
  }

 private:
  const gs_experts* backend_;
  std::unique_ptr<gs_expert_layer, void (*)(gs_expert_layer*)> layer_;
  size_t node_index_;
  gs_expert_layer_info info_{};
  std::vector<uint64_t> weight_digests_;
  LayerPlacement placement_;
};

}  // namespace gs::distributed
