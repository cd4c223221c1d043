// Some of a layer's experts, each packed from the model's constants when it is asked for.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "moe/layer.hpp"

namespace gs::cpu {

class HeldExperts {
 public:
  // The node's constants must stay where they are.
  HeldExperts(const MoeLayer& layer, Node node);

  size_t expert_bytes() const { return slot_floats_ * sizeof(float); }
  const std::string& layout() const { return layout_; }
  // The one weight that routing needs, for all the experts. Null if there is none.
  const float* choice_bias() const { return choice_bias_.empty() ? nullptr : choice_bias_.data(); }

  void Hold(Device& device, size_t expert);
  void Adopt(size_t expert, const void* packed);
  void Drop(size_t expert);

  bool Holds(size_t expert) const { return expert < slots_.size() && slots_[expert] != nullptr; }
  const float* Packed(size_t expert) const { return Holds(expert) ? slots_[expert] : nullptr; }
  ExpertWeights WeightsOf(size_t expert) const;

 private:
  // A weight input: where the model has it, and where one expert's share lies in a slot.
  struct Source {
    gs_tensor tensor;  // All zeros if the node has none.
    size_t offset;
  };

  struct ProductSources {
    std::array<Source, kWeightPartCount> parts;
    Source biases;
  };

  struct BlockDeleter {
    size_t bytes;
    void operator()(float* block) const;
  };

  template <typename Fill>
  void FillSlot(size_t expert, const Fill& fill);
  void Pack(Device& device, size_t expert, float* slot) const;
  void AddBlock();

  MoeLayer layer_;
  std::array<ProductSources, 2> sources_{};
  size_t slot_floats_ = 0;
  std::string layout_;
  std::vector<float> choice_bias_;
  std::vector<float*> slots_;  // By expert; null unless it is held.
  std::vector<float*> free_slots_;
  std::vector<std::unique_ptr<float, BlockDeleter>> blocks_;
};

}  // namespace gs::cpu
