// A model's MoE layers, each with its hottest experts on the device and the rest on the CPU.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>

#include "gearshift/cpp/host.hpp"
#include "operators/split/split_layer.hpp"

namespace gs::gpu {

// For any thread.
class SplitLayers {
 public:
  // The device's own, made when it is first asked for.
  static SplitLayers& Of(gs_device* device);

  // What the option device_experts says, or SIZE_MAX.
  static size_t HotCountOf(gs_device* device);

  explicit SplitLayers(gs_device& device);

  // Takes the layers in their order, from attach.
  SplitLayer& Add(const Launch& launch, const Experts& experts);

  // Once all have been added: a layer and its number.
  std::pair<const SplitLayer*, size_t> Find(size_t node_index) const;

 private:
  std::vector<size_t> FirstHot(const Experts& experts) const;

  gs_device& device_;
  std::string store_;
  std::vector<std::vector<size_t>> ranked_;  // Empty without a store.
  const gs_experts* cpu_experts_;
  std::shared_ptr<gs_device> cpu_;
  mutable std::mutex mutex_;
  std::deque<SplitLayer> layers_;
  std::map<size_t, size_t> numbers_;  // By the node's index.
};

}  // namespace gs::gpu
