// A model's MoE layers, each with its hottest experts on the device and the rest on the CPU.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "gearshift/cpp/host.hpp"
#include "gearshift/experts.h"
#include "operators/decoder/experts.hpp"

namespace gs::gpu {

struct SplitLayer {
  const gs_experts* cpu;
  std::shared_ptr<gs_expert_layer> cold;
  std::shared_ptr<void> block;  // Behind `hot`.
  Experts::Held hot;
};

// For any thread.
class SplitLayers {
 public:
  // The device's own, made when it is first asked for.
  static SplitLayers& Of(gs_device* device);

  // What the option device_experts says, or SIZE_MAX.
  static size_t HotCountOf(gs_device* device);

  explicit SplitLayers(gs_device& device);

  // Takes the layers in their order, from attach, and reads each expert to where it belongs.
  void Add(const Launch& launch, const Experts& experts);

  // Once all have been added.
  const SplitLayer& Find(size_t node_index) const;

 private:
  void Upload(const Launch& attaching, const Experts& experts, std::span<const size_t> hot,
              SplitLayer& layer) const;

  gs_device& device_;
  std::string store_;
  std::vector<std::vector<size_t>> ranked_;
  const gs_experts* cpu_experts_;
  std::shared_ptr<gs_device> cpu_;
  mutable std::mutex mutex_;
  std::map<size_t, SplitLayer> layers_;  // By the node's index.
};

}  // namespace gs::gpu
