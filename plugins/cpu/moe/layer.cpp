#include "moe/layer.hpp"

#include <limits>

#include "gearshift/ops/moe/inputs.hpp"
#include "kernels/rows.hpp"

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

// Each expert's matrix holds one column after another.
ModelWeights ReadExpertWeights(Node node, InstructionSet set, size_t product, size_t depth,
                               size_t columns) {
  const ExpertInputs inputs(node, product);
  const bool is_quantised = inputs.scales != kNoInput;
  const gs_type type =
      is_quantised && ExpertBits(node, product) == 4 ? kUint4 : node.input(inputs.weights).type;
  const auto part = [&](size_t input, gs_type part_type, size_t count) {
    return ModelPart{input, {nullptr, part_type, 0, 1, count}, columns * count};
  };
  ModelWeights weights{{set, PackedType(node, type), depth, columns},
                       {part(inputs.weights, type, depth)}};
  if (!is_quantised) return weights;

  const gs_tensor& scales = node.input(inputs.scales);
  const bool has_blocks = scales.shape.rank == 3;
  if (has_blocks) weights.form.UseBlocks(depth / CountFromEnd(scales.shape, 1));
  weights.form.CentreZeroPoints();
  weights.form.rounds_activations = has_blocks && node.Int("block_size", 0) > 0 &&
                                    node.Int("accuracy_level", 0) == kInt8AccuracyLevel;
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
ExpertForm ReadExpertForm(Node node, InstructionSet set) {
  const size_t fc2_input = ExpertInputs(node, 1).weights;
  RequireSupport(node.IsConstant(fc2_input), "the cpu kernel needs constant weights");
  const gs_shape& fc2 = node.input(fc2_input).shape;
  size_t hidden = CountFromEnd(fc2, 2);
  size_t inner = CountFromEnd(fc2, 1);
  if (node.op() == "QMoE") {
    inner = inner * 8 / ExpertBits(node, 1);
  } else if (SizeFromEnd(node.input(MoeLayer::kX).shape, 1) == SizeFromEnd(fc2, 1)) {
    std::swap(hidden, inner);
  }
  const ExpertActivation activation = ParseExpertActivation(node.String("activation_type", "relu"));
  const size_t fc1_columns = activation == ExpertActivation::kSwiglu ? 2 * inner : inner;
  return {.hidden = hidden,
          .inner = inner,
          .activation = activation,
          .swiglu = {node.Float("activation_alpha", 1), node.Float("activation_beta", 0),
                     node.Float("swiglu_limit", std::numeric_limits<float>::infinity()),
                     node.Int("swiglu_limit_after_activation", 0) != 0,
                     node.Int("swiglu_fusion", 0) == 2},
          .products = {ReadExpertWeights(node, set, 0, hidden, fc1_columns),
                       ReadExpertWeights(node, set, 1, inner, hidden)}};
}

}  // namespace

MoeLayer::MoeLayer(Node node, gs_device* device)
    : FloatKernel(node, device, ~Inputs({kX})),
      form_(ReadExpertForm(node, instruction_set())),
      bias_inputs_{ExpertInputs(node, 0).bias, ExpertInputs(node, 1).bias},
      expert_count_(CountFromEnd(node.input(GS_FIRST_EXPERT_WEIGHT).shape, 3)),
      k_(static_cast<size_t>(node.Int("k", 1))),
      // ONNX Runtime's QMoE normalises on the CPU, whatever the attribute says.
      router_{.normalized = node.op() == "QMoE" || node.Int("normalize_routing_weights", 0) != 0,
              .ties_to_lower_index = node.Int("ties_to_lower_index", 0) != 0} {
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

void MoeLayer::Route(Device& device, const float* logits,
                     std::span<gs_expert_choice> choices) const {
  const size_t grain = DivideUp(kLogitsPerThread, expert_count_);
  device.ParallelRanges(choices.size() / k_, grain, [&](size_t begin, size_t end) {
    for (size_t token = begin; token < end; ++token) {
      ChooseExperts({logits + token * expert_count_, expert_count_}, router_,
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
