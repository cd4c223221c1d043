// One MoE layer, with some of its experts on the device and the rest on the CPU.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "gearshift/experts.h"
#include "operators/decoder/experts.hpp"

namespace gs::gpu {

// It changes only between runs.
class SplitLayer {
 public:
  // Takes the launch of attach, and reads each expert to where it belongs.
  SplitLayer(const Launch& launch, const Experts& experts, std::span<const size_t> hot,
             const gs_experts* cpu, gs_device* cpu_device);
  SplitLayer(const SplitLayer&) = delete;
  SplitLayer& operator=(const SplitLayer&) = delete;

  const gs_experts* cpu() const { return cpu_; }
  const gs_expert_layer* cold() const { return cold_.get(); }
  const Experts::Held& hot() const { return hot_; }

  size_t expert_count() const { return experts_.count(); }
  size_t expert_bytes() const;  // On the device.

  // The expert in each of the device's slots, or -1.
  std::span<const int32_t> slots() const { return slots_; }

  // For a layer that has no expert on the device.
  void MakeSlots(size_t count);

  // Reads the expert into the slot, and the one that was there back to the CPU. After a failure,
  // each is still held somewhere.
  void Put(size_t expert, size_t slot);

 private:
  // Gives a launch on a stream of its own, and waits for that.
  template <typename Work>
  void OnDevice(const Work& work);
  void Pack(const Launch& launch, size_t expert, size_t slot) const;
  void Publish(const Launch& launch, std::span<const int32_t> slots) const;

  gs_device& device_;
  Experts experts_;
  const gs_experts* cpu_;
  std::shared_ptr<gs_expert_layer> cold_;

  // As much of the node as packing needs. Its weights are deferred, and last as long as the model.
  std::vector<gs_tensor> inputs_;
  std::vector<const gs_tensor*> input_list_;
  gs_node node_;

  std::vector<int32_t> slots_;
  std::shared_ptr<void> block_;  // Behind hot_.
  Experts::Held hot_;
};

}  // namespace gs::gpu
