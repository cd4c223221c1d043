// What a MoE node says, and the steps before and after its experts: routing and mixing.
#pragma once

#include <span>

#include "moe/expert.hpp"
#include "tuned/float_kernel.hpp"

namespace gs::cpu {

// Plain data. It declines a node that the cpu cannot run.
class MoeLayer : public FloatKernel {
 public:
  enum : size_t { kX, kLogits, kFc1, kFc1Bias, kFc2, kFc2Bias };

  MoeLayer(Node node, gs_device* device);

  const ExpertForm& form() const { return form_; }
  size_t expert_count() const { return expert_count_; }
  size_t k() const { return k_; }

  // These describe one expert's part of input kFc1 or kFc2.
  size_t Depth(size_t input) const { return input == kFc1 ? form_.hidden : form_.inner; }
  size_t Columns(size_t input) const { return input == kFc1 ? form_.fc1_columns() : form_.hidden; }
  PanelLayout Layout(size_t input) const {
    return {instruction_set(), Depth(input), Columns(input)};
  }
  // matrices holds every expert's, at any alignment.
  void Pack(Device& device, size_t input, const float* matrices, size_t expert,
            float* packed) const;

  // For a node whose shapes are known. Refuses those that do not suit the layer.
  size_t CountTokens(Node node) const;

  // These take k choices for each token.
  void Route(Device& device, const float* logits, std::span<gs_expert_choice> choices) const;
  void Mix(Device& device, std::span<const gs_expert_choice> choices, const void* const* results,
           float* y) const;

 private:
  ExpertForm form_;
  size_t expert_count_;
  size_t k_;
  bool normalized_;
};

}  // namespace gs::cpu
