// One MoE node as a rank sees it: where all its experts are, and the ones that are here.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "experts/placement.hpp"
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
  size_t expert_bytes() const { return info_.expert_bytes; }
  size_t k() const { return info_.k; }
  size_t width() const { return info_.row_bytes / sizeof(float); }  // Of a row as it travels.
  std::string_view layout() const { return info_.layout; }
  std::span<const uint64_t> weight_digests() const { return weight_digests_; }

  const LayerPlacement& placement() const { return placement_; }
  LayerPlacement& placement() { return placement_; }

  // The first placement: the rank packs its experts from the model's files.
  void Place(LayerPlacement placement, size_t rank);

  void Hold(size_t expert) { Check(backend_->hold(layer_.get(), expert)); }
  void Drop(size_t expert) { backend_->drop(layer_.get(), expert); }
  std::span<const std::byte> Packed(size_t expert) const {
    return {static_cast<const std::byte*>(backend_->packed(layer_.get(), expert)), expert_bytes()};
  }
  void Adopt(size_t expert, std::span<const std::byte> packed) {
    Check(backend_->adopt(layer_.get(), expert, packed.data()));
  }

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
