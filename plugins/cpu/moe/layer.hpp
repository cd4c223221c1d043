// What a node of experts says, and the steps before and after its experts: routing and mixing.
#pragma once

#include <span>

#include "gearshift/ops/moe/block_moe.hpp"
#include "gearshift/ops/moe/moe.hpp"
#include "kernels/float_kernel.hpp"
#include "moe/expert.hpp"
#include "moe/routing.hpp"

namespace gs::cpu {

// Plain data. It declines a node that the cpu cannot run.
class MoeLayer : public FloatKernel {
 public:
  using enum ops::Moe::Input;

  MoeLayer(Node node, gs_device* device)
      : MoeLayer(node.op() == "BlockMoE" ? MoeLayer(node, device, ops::BlockMoe(node))
                                         : MoeLayer(node, device, ops::Moe(node))) {}

  const ExpertForm& form() const { return form_; }
  size_t expert_count() const { return expert_count_; }
  size_t k() const { return k_; }
  size_t bias_input(size_t product) const { return bias_inputs_[product]; }
  size_t choice_bias_input() const { return choice_bias_input_; }

  // For a node whose shapes are known. Refuses those that do not suit the layer.
  size_t CountTokens(Node node) const;

  // These take k choices for each token.
  void Route(Device& device, const float* logits, const float* choice_bias,
             std::span<gs_expert_choice> choices) const;
  void Mix(Device& device, std::span<const gs_expert_choice> choices, const void* const* results,
           float* y) const;

 private:
  MoeLayer(Node node, gs_device* device, const ops::Moe& op);
  MoeLayer(Node node, gs_device* device, const ops::BlockMoe& op);

  ExpertForm form_;
  std::array<size_t, 2> bias_inputs_;
  size_t choice_bias_input_;
  size_t expert_count_;
  size_t k_;
  ops::Router router_;
};

}  // namespace gs::cpu
