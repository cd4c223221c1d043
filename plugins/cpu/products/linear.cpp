// Products of float32 rows with a weight that is packed at load, and all that was fused to them:
// gearshift.Linear, and its kin for weights of 16 bits and fewer.
#include "gearshift/ops/products/narrow_linear.hpp"
#include "products/kernels.hpp"
#include "products/linear_tail.hpp"
#include "products/narrow/model_weights.hpp"

namespace gs::cpu {
namespace {

// Of a matrix with this many rows and columns, or of its transpose.
ModelPart MatrixPart(size_t input, gs_type type, size_t rows, size_t columns, bool transposed) {
  return {input, {nullptr, type, 0, transposed ? 1 : columns, transposed ? rows : 1}};
}

ModelWeights MatrixWeights(InstructionSet set, const gs_tensor& weight, gs_type packed,
                           bool transposed) {
  const size_t depth = CountFromEnd(weight.shape, transposed ? 1 : 2);
  const size_t columns = CountFromEnd(weight.shape, transposed ? 2 : 1);
  return {{set, packed, depth, columns},
          {MatrixPart(kLinearWeight, weight.type, depth, columns, transposed)}};
}

ModelWeights ReadLinearWeights(Node node, InstructionSet set, const ops::Linear& op) {
  const gs_tensor& weight = node.input(kLinearWeight);
  return MatrixWeights(set, weight, PackedType(weight.type, op.fits_bfloat16),
                       op.transposes_weight);
}

// The scales are those of DequantizeLinear.
ModelWeights ReadLinearWeights(Node node, InstructionSet set, const ops::NarrowLinear& op) {
  const ProductInputs& inputs = op.inputs;
  const gs_tensor weight = op.stored.Of(node.input(kLinearWeight));
  ModelWeights weights = MatrixWeights(set, weight, weight.type, op.transposes_weight);
  if (!node.HasInput(inputs.b_scale)) return weights;

  const gs_shape& scales = node.input(inputs.b_scale).shape;
  if (scales.rank == 2) weights.form.UseBlocks(op.block);
  const auto part_by_block = [&](size_t input) {
    ModelPart result = MatrixPart(input, node.input(input).type, weights.form.blocks(),
                                  weights.form.columns, op.transposes_weight);
    if (ElementCount(scales) == 1) result.stored.column_stride = 0;
    return result;
  };
  weights.parts[kWeightScales] = part_by_block(inputs.b_scale);
  if (node.HasInput(inputs.b_zero)) weights.SetZeroPoints(part_by_block(inputs.b_zero));
  return weights;
}

gs_type UnsignedCodeType(int64_t bits) {
  if (bits == 8) return GS_UINT8;
  return bits == 4 ? GS_UINT4 : GS_UINT2;
}

// Each input holds one column after another, in whole bytes.
ModelWeights ReadLinearWeights(Node node, InstructionSet set, const ops::MatMulNBits& op) {
  const ProductInputs& inputs = op.inputs;
  const gs_type codes = UnsignedCodeType(op.bits);
  const auto block = static_cast<size_t>(op.block);
  ModelWeights weights{
      {set, codes, static_cast<size_t>(op.depth), static_cast<size_t>(op.columns)}};
  weights.form.UseBlocks(block);
  weights.form.CentreZeroPoints();
  weights.form.rounds_activations = op.allows_int8;
  const auto part = [&](size_t input, size_t count) {
    const gs_type type = node.input(input).type == GS_UINT8 ? codes : node.input(input).type;
    return ModelPart{input, {nullptr, type, 0, 1, RoundUp(count, DivideUp(8, BitsOf(type)))}};
  };
  const size_t blocks = weights.form.blocks();
  weights.parts = {part(kLinearWeight, blocks * block), part(inputs.b_scale, blocks)};
  if (node.HasInput(inputs.b_zero)) weights.SetZeroPoints(part(inputs.b_zero, blocks));
  return weights;
}

template <typename Definition>
class LinearKernel : public FloatKernel {
 public:
  struct Plan {
    LinearTail::Plan tail;
    size_t scratch_offset;
  };

  LinearKernel(Node node, gs_device* device) : LinearKernel(node, device, Definition(node)) {}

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
  LinearKernel(Node node, gs_device* device, const Definition& op)
      : FloatKernel(node, device, ~Inputs({kLinearX})),
        tail_(op.inputs, op.activation),
        weights_(ReadLinearWeights(node, instruction_set(), op)) {
    weights_.RequireConstants(node);
  }

  LinearTail tail_;
  ModelWeights weights_;
};

}  // namespace

void AddLinearKernel(OperatorSet& set) {
  set.AddKernel<LinearKernel<ops::Linear>>("cpu", "gearshift", "Linear");
  set.AddKernel<LinearKernel<ops::NarrowLinear>>("cpu", "gearshift", "NarrowLinear");
  set.AddKernel<LinearKernel<ops::MatMulNBits>>("cpu", "gearshift", "NBitsLinear");
  set.AddKernel<LinearKernel<ops::MatMulNBits>>("cpu", "com.microsoft", "MatMulNBits");
}

}  // namespace gs::cpu
