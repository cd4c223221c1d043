// Products of float32 rows with a weight that is packed at load, and all that was fused to them:
// gearshift.Linear, and its kin for weights of 16, 8 and 4 bits.
#include "gearshift/ops/quantisation/form.hpp"
#include "products/kernels.hpp"
#include "products/linear_tail.hpp"
#include "products/narrow/model_weights.hpp"

namespace gs::cpu {
namespace {

// Linear and NarrowLinear. The weight is a matrix, and its scales are those of DequantizeLinear.
ModelWeights ReadMatrixWeights(Node node, InstructionSet set, const ProductInputs& inputs) {
  const gs_tensor weight = StoredElements(node).Of(node.input(kLinearWeight));
  const bool transposed = node.Int("transB", 0) != 0;
  const size_t columns = CountFromEnd(weight.shape, transposed ? 2 : 1);
  const auto part = [&](size_t input, gs_type type, size_t rows) {
    return ModelPart{input, {nullptr, type, 0, transposed ? 1 : columns, transposed ? rows : 1}};
  };
  const size_t depth = CountFromEnd(weight.shape, transposed ? 1 : 2);
  ModelWeights weights{{set, PackedType(node, weight.type), depth, columns},
                       {part(kLinearWeight, weight.type, depth)}};
  if (!node.HasInput(inputs.b_scale)) return weights;

  const gs_shape& scales = node.input(inputs.b_scale).shape;
  if (scales.rank == 2) weights.form.UseBlocks(node.Int("block_size"));
  const auto part_by_block = [&](size_t input) {
    ModelPart result = part(input, node.input(input).type, weights.form.blocks());
    if (ElementCount(scales) == 1) result.stored.column_stride = 0;
    return result;
  };
  weights.parts[kWeightScales] = part_by_block(inputs.b_scale);
  if (node.HasInput(inputs.b_zero)) weights.SetZeroPoints(part_by_block(inputs.b_zero));
  return weights;
}

// MatMulNBits and NBitsLinear. Each input holds one column after another, in whole bytes.
ModelWeights ReadNBitsWeights(Node node, InstructionSet set, const ProductInputs& inputs) {
  const gs_type codes = node.Int("bits", 4) == 4 ? kUint4 : GS_UINT8;
  const auto block = static_cast<size_t>(node.Int("block_size"));
  ModelWeights weights{
      {set, codes, static_cast<size_t>(node.Int("K")), static_cast<size_t>(node.Int("N"))}};
  weights.form.UseBlocks(block);
  weights.form.CentreZeroPoints();
  weights.form.rounds_activations = node.Int("accuracy_level", 0) == kInt8AccuracyLevel;
  const auto part = [&](size_t input, size_t count) {
    const gs_type type = node.input(input).type == GS_UINT8 ? codes : node.input(input).type;
    return ModelPart{input, {nullptr, type, 0, 1, RoundUp(count, IsNibble(type) ? 2 : 1)}};
  };
  const size_t blocks = weights.form.blocks();
  weights.parts = {part(kLinearWeight, blocks * block), part(inputs.b_scale, blocks)};
  if (node.HasInput(inputs.b_zero)) weights.SetZeroPoints(part(inputs.b_zero, blocks));
  return weights;
}

template <ModelWeights (*kReadWeights)(Node, InstructionSet, const ProductInputs&)>
class LinearKernel : public FloatKernel {
 public:
  struct Plan {
    LinearTail::Plan tail;
    size_t scratch_offset;
  };

  LinearKernel(Node node, gs_device* device)
      : LinearKernel(node, device, ProductInputs(node.op())) {}

  void DescribeWeight(const Launch& /*launch*/, size_t input, gs_weight_form& form) const {
    weights_.Describe(input, 1, form);
  }

  void PackWeight(const Launch& launch, size_t input, gs_memory target) const {
    weights_.Pack(Device::From(launch.device()), input, Input(launch, input), 0,
                  gs_memory_address(target));
  }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const WeightForm& form = weights_.form;
    const size_t rows = ElementCount(WithoutLastAxes(launch.input(kLinearX).shape, 1));
    WorkspaceLayout workspace;
    const Plan plan{tail_.Prepare(launch, {rows, form.depth, form.columns}, workspace),
                    workspace.Add(form.ScratchCount(rows))};
    workspace_bytes = workspace.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    Device& device = Device::From(launch.device());
    tail_.Run(launch, plan.tail, [&](const GemmOperands& operands) {
      weights_.form.Multiply(device, plan.tail.gemm, device.thread_count, operands,
                             weights_.PackedIn(launch, 0), Workspace(launch) + plan.scratch_offset);
    });
  }

 private:
  LinearKernel(Node node, gs_device* device, const ProductInputs& inputs)
      : FloatKernel(node, device, ~Inputs({kLinearX})),
        tail_(node, inputs.bias, inputs.residual),
        weights_(kReadWeights(node, instruction_set(), inputs)) {
    weights_.RequireConstants(node);
  }

  LinearTail tail_;
  ModelWeights weights_;
};

}  // namespace

void AddLinearKernel(OperatorSet& set) {
  set.AddKernel<LinearKernel<ReadMatrixWeights>>("cpu", "gearshift", "Linear");
  set.AddKernel<LinearKernel<ReadMatrixWeights>>("cpu", "gearshift", "NarrowLinear");
  set.AddKernel<LinearKernel<ReadNBitsWeights>>("cpu", "gearshift", "NBitsLinear");
  set.AddKernel<LinearKernel<ReadNBitsWeights>>("cpu", "com.microsoft", "MatMulNBits");
}

}  // namespace gs::cpu
