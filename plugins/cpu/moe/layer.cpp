#include "moe/layer.hpp"

#include "kernels/rows.hpp"

namespace gs::cpu {
namespace {

constexpr size_t kLogitsPerThread = 1024;

// Each expert's matrix holds one column after another.
ModelWeights ReadExpertWeights(Node node, const ops::Moe& op, InstructionSet set, size_t product,
                               size_t depth, size_t columns) {
  const ExpertInputs& inputs = op.products[product];
  const gs_type type = op.bits[product] == 4 ? kUint4 : node.input(inputs.weights).type;
  const auto part = [&](size_t input, gs_type part_type, size_t count) {
    return ModelPart{input, {nullptr, part_type, 0, 1, count}, columns * count};
  };
  ModelWeights weights{{set, PackedType(type, op.fits_bfloat16), depth, columns},
                       {part(inputs.weights, type, depth)}};
  if (!op.is_quantised()) return weights;

  const gs_tensor& scales = node.input(inputs.scales);
  const bool has_blocks = scales.shape.rank == 3;
  if (has_blocks) weights.form.UseBlocks(depth / CountFromEnd(scales.shape, 1));
  weights.form.CentreZeroPoints();
  weights.form.rounds_activations = has_blocks && op.block > 0 && op.allows_int8;
  weights.parts[kWeightScales] = part(inputs.scales, scales.type, weights.form.blocks());
  if (!node.HasInput(inputs.zeros)) return weights;
  // They are packed along their last axis, which is that of the blocks or of the columns.
  const size_t per_byte = 8 / BitsOf(type);
  ModelPart zeros = part(inputs.zeros, type, RoundUp(weights.form.blocks(), per_byte));
  if (!has_blocks) zeros = {inputs.zeros, {nullptr, type, 0, 0, 1}, RoundUp(columns, per_byte)};
  weights.SetZeroPoints(zeros);
  return weights;
}

// Old files declare MoE's fc2 as [experts, inner, hidden], so the input tells which size is which.
ExpertForm ReadExpertForm(Node node, const ops::Moe& op, InstructionSet set) {
  const size_t fc2_input = op.products[1].weights;
  RequireSupport(node.IsConstant(fc2_input), "the cpu kernel needs constant weights");
  const gs_shape& fc2 = node.input(fc2_input).shape;
  size_t hidden = CountFromEnd(fc2, 2);
  size_t inner = CountFromEnd(fc2, 1);
  if (op.is_quantised()) {
    inner = inner * 8 / op.bits[1];
  } else if (SizeFromEnd(node.input(MoeLayer::kX).shape, 1) == SizeFromEnd(fc2, 1)) {
    std::swap(hidden, inner);
  }
  const size_t fc1_columns = op.is_gated() ? 2 * inner : inner;
  return {.hidden = hidden,
          .inner = inner,
          .activation = op.activation,
          .swiglu = op.swiglu,
          .products = {ReadExpertWeights(node, op, set, 0, hidden, fc1_columns),
                       ReadExpertWeights(node, op, set, 1, inner, hidden)}};
}

ExpertForm ReadExpertForm(Node node, const ops::BlockMoe& op, InstructionSet set) {
  const ops::BlockMoe::Sizes sizes = op.SizesOf(node);
  const auto hidden = static_cast<size_t>(sizes.hidden);
  const auto inner = static_cast<size_t>(sizes.inner);
  return {.hidden = hidden,
          .inner = inner,
          .activation = ExpertActivation::kSwiglu,
          .swiglu = op.swiglu,
          .products = {BlockWeights(set, ops::BlockMoe::kUp, op.up_format, hidden, 2 * inner),
                       BlockWeights(set, ops::BlockMoe::kDown, op.down_format, inner, hidden)}};
}

}  // namespace

MoeLayer::MoeLayer(Node node, gs_device* device, const ops::Moe& op)
    : FloatKernel(node, device, ~Inputs({kX})),
      form_(ReadExpertForm(node, op, instruction_set())),
      bias_inputs_{op.products[0].bias, op.products[1].bias},
      choice_bias_input_(op.choice_bias_input()),
      expert_count_(CountFromEnd(node.input(op.products[0].weights).shape, 3)),
      k_(static_cast<size_t>(op.k)),
      router_(op.router) {
  for (const ModelWeights& weights : form_.products) weights.RequireConstants(node);
}

MoeLayer::MoeLayer(Node node, gs_device* device, const ops::BlockMoe& op)
    : FloatKernel(device),
      form_(ReadExpertForm(node, op, instruction_set())),
      bias_inputs_{ops::BlockMoe::kUpBias, ops::BlockMoe::kDownBias},
      choice_bias_input_(ops::BlockMoe::kChoiceBias),
      expert_count_(static_cast<size_t>(op.SizesOf(node).experts)),
      k_(static_cast<size_t>(op.k)),
      router_(op.router) {
  for (const ModelWeights& weights : form_.products) weights.RequireConstants(node);
}

size_t MoeLayer::CountTokens(Node node) const {
  RequireSupport(CountFromEnd(node.input(kX).shape, 1) == form_.hidden,
                 "weights that are declared transposed need a hidden size that is known at load");
  const size_t tokens = CountFromEnd(node.input(kLogits).shape, 2);
  RequireSupport(std::max(tokens * k_, expert_count_) <= kMaxExpertTasks,
                 "the cpu kernel takes fewer than 2^32 experts, and as few choices of them");
  return tokens;
}

void MoeLayer::Route(Device& device, const float* logits, const float* choice_bias,
                     std::span<gs_expert_choice> choices) const {
  const size_t grain = DivideUp(kLogitsPerThread, expert_count_);
  device.ParallelRanges(choices.size() / k_, grain, [&](size_t begin, size_t end) {
    for (size_t token = begin; token < end; ++token) {
      ChooseExperts(router_, {logits + token * expert_count_, expert_count_}, choice_bias,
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
