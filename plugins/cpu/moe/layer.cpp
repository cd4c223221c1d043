#include "moe/layer.hpp"

#include <limits>

#include "moe/routing.hpp"
#include "tuned/rows.hpp"

namespace gs::cpu {
namespace {

constexpr size_t kLogitsPerThread = 1024;

ExpertActivation ParseExpertActivation(std::string_view name) {
  if (name == "relu") return ExpertActivation::kRelu;
  if (name == "gelu") return ExpertActivation::kGeluTanh;
  if (name == "silu") return ExpertActivation::kSilu;
  if (name == "swiglu") return ExpertActivation::kSwiglu;
  RequireSupport(name == "identity", "the cpu kernel has no activation '", name, "'");
  return ExpertActivation::kIdentity;
}

// Old files declare fc2 as [experts, inner, hidden], so the input tells which size is which.
ExpertForm ReadExpertForm(Node node) {
  RequireSupport(node.IsConstant(MoeLayer::kFc1) && node.IsConstant(MoeLayer::kFc2),
                 "the cpu kernel needs constant weights");
  const gs_shape& fc2 = node.input(MoeLayer::kFc2).shape;
  const bool transposed = SizeFromEnd(node.input(MoeLayer::kX).shape, 1) == SizeFromEnd(fc2, 1);
  return {.hidden = CountFromEnd(fc2, transposed ? 1 : 2),
          .inner = CountFromEnd(fc2, transposed ? 2 : 1),
          .activation = ParseExpertActivation(node.String("activation_type", "relu")),
          .swiglu = {node.Float("activation_alpha", 1), node.Float("activation_beta", 0),
                     node.Float("swiglu_limit", std::numeric_limits<float>::infinity())}};
}

}  // namespace

MoeLayer::MoeLayer(Node node, gs_device* device)
    : FloatKernel(node, device),
      form_(ReadExpertForm(node)),
      expert_count_(CountFromEnd(node.input(kFc1).shape, 3)),
      k_(static_cast<size_t>(node.Int("k", 1))),
      normalized_(node.Int("normalize_routing_weights", 0) != 0) {}

void MoeLayer::Pack(Device& device, size_t input, const float* matrices, size_t expert,
                    float* packed) const {
  const float* matrix = matrices + expert * Depth(input) * Columns(input);
  Layout(input).Pack(
      device, MatrixView::Dense(matrix, Depth(input), Columns(input), /*transposed=*/true), packed);
}

size_t MoeLayer::CountTokens(Node node) const {
  RequireSupport(CountFromEnd(node.input(kX).shape, 1) == form_.hidden,
                 "weights that are declared transposed need a hidden size that is known at load");
  const size_t tokens = CountFromEnd(node.input(kLogits).shape, 2);
  RequireSupport(std::max(tokens * k_, expert_count_) <= kMaxExpertTasks,
                 "the cpu kernel takes fewer than 2^32 experts, and as few choices of them");
  return tokens;
}

void MoeLayer::Route(Device& device, const float* logits,
                     std::span<gs_expert_choice> choices) const {
  const size_t grain = DivideUp(kLogitsPerThread, expert_count_);
  device.ParallelRanges(choices.size() / k_, grain, [&](size_t begin, size_t end) {
    for (size_t token = begin; token < end; ++token) {
      ChooseExperts({logits + token * expert_count_, expert_count_}, normalized_,
                    choices.subspan(token * k_, k_));
    }
  });
}

void MoeLayer::Mix(Device& device, std::span<const gs_expert_choice> choices,
                   const void* const* results, float* y) const {
  const auto mix = MoeRoutinesFor(instruction_set()).mix;
  const size_t grain = DivideUp(kRowElementsPerThread, k_ * form_.hidden);
  device.ParallelRanges(choices.size() / k_, grain, [&](size_t begin, size_t end) {
    for (size_t token = begin; token < end; ++token) {
      mix(choices.subspan(token * k_, k_), results + token * k_, form_.hidden,
          y + token * form_.hidden);
    }
  });
}

}  // namespace gs::cpu
