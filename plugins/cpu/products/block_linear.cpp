// BlockLinear and BlockGather. They pack a table alike, so that a tied one is held once.
#include "gearshift/ops/products/block_linear.hpp"

#include "kernels/float_kernel.hpp"
#include "kernels/movement/index_tuples.hpp"
#include "products/kernels.hpp"
#include "products/narrow/model_weights.hpp"

namespace gs::cpu {
namespace {

// The two halves of a gated product take turns this often, so that the first is still in cache.
constexpr size_t kGatedPanels = 8;
constexpr size_t kGatheredWeightsPerThread = size_t{1} << 11;

Activation ActivationOf(const ops::BlockLinear& op) {
  using Given = ops::BlockLinear::Activation;
  switch (op.activation) {
    case Given::kRelu: return Activation::kRelu;
    case Given::kGelu: return Activation::kGelu;
    case Given::kGeluTanh: return Activation::kGeluTanh;
    case Given::kSilu: return Activation::kSilu;
    case Given::kTanh: return Activation::kTanh;
    case Given::kNone: break;
  }
  return Activation::kNone;
}

// Holds an input's rows as some equal matrices.
class BlockMatrixKernel : public FloatKernel {
 public:
  void DescribeWeight(const Launch& /*launch*/, size_t input, gs_weight_form& form) const {
    weights_.Describe(input, matrices_, form);
  }

  void PackWeight(const Launch& launch, size_t input, gs_memory target) const {
    weights_.PackAll(launch, input, matrices_, gs_memory_address(target));
  }

 protected:
  BlockMatrixKernel(Node node, gs_device* device, size_t input, const BlockFormat& format,
                    const gs_shape& shape, size_t matrices)
      : FloatKernel(device),
        weights_(BlockWeights(instruction_set(), input, format, CountFromEnd(shape, 1),
                              CountFromEnd(shape, 2) / matrices)),
        matrices_(matrices) {
    weights_.RequireConstants(node);
  }

  ModelWeights weights_;
  size_t matrices_;
};

class BlockLinearKernel : public BlockMatrixKernel {
 public:
  struct Plan {
    GemmPlan gemm;
    size_t scratch_offset;
    size_t factor_offset;  // Of what the gate multiplies.
  };

  BlockLinearKernel(Node node, gs_device* device)
      : BlockLinearKernel(node, device, ops::BlockLinear(node)) {}

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const Device& device = Device::From(launch.device());
    const WeightForm& form = weights_.form;
    const size_t rows = ElementCount(launch.input(kX).shape) / form.depth;
    WorkspaceLayout workspace;
    const Plan plan{form.Plan(device, rows, device.thread_count),
                    workspace.Add(form.ScratchCount(rows)),
                    workspace.Add(is_gated() ? rows * form.columns : 0)};
    workspace_bytes = workspace.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    Device& device = Device::From(launch.device());
    const WeightForm& form = weights_.form;
    float* const scratch = Workspace(launch) + plan.scratch_offset;
    GemmOperands main{.a = Input(launch, kX),
                      .a_stride = form.depth,
                      .c = Output(launch, 0),
                      .c_stride = form.columns,
                      .epilogue = {.bias = Input(launch, kBias),
                                   .activation = activation_,
                                   .addend = {Input(launch, kResidual), form.columns},
                                   .outer_scale = scale_}};
    const PackedParts first = weights_.PackedIn(launch, 0);
    if (!is_gated()) {
      return form.Multiply(device, plan.gemm, device.thread_count, main, first, scratch);
    }

    GemmOperands rest = main;
    rest.c = Workspace(launch) + plan.factor_offset;
    rest.epilogue = {.bias = launch.HasInput(kBias) ? main.epilogue.bias + form.columns : nullptr};
    main.epilogue.factor = rest.c;
    const PackedParts second = weights_.PackedIn(launch, 1);
    const size_t turn = kGatedPanels * form.panel_columns();
    form.PrepareRows(device, device.thread_count, {main.a, form.depth}, plan.gemm.sizes().rows,
                     scratch);
    plan.gemm.ForEachBlock(device, [&](const GemmBlock& whole) {
      GemmBlock block = whole;
      for (size_t column = whole.columns.begin; column < whole.columns.end; column += turn) {
        block.columns = {column, std::min(column + turn, whole.columns.end)};
        form.MultiplyBlock(rest, second, scratch, block);
        form.MultiplyBlock(main, first, scratch, block);
      }
    });
  }

 private:
  using enum ops::BlockLinear::Input;

  BlockLinearKernel(Node node, gs_device* device, const ops::BlockLinear& op)
      : BlockMatrixKernel(node, device, kWeight, op.format, op.WeightShape(node),
                          op.is_gated ? 2 : 1),
        activation_(ActivationOf(op)),
        scale_(op.scale) {}

  bool is_gated() const { return matrices_ == 2; }

  Activation activation_;
  float scale_;
};

class BlockGatherKernel : public BlockMatrixKernel {
 public:
  BlockGatherKernel(Node node, gs_device* device)
      : BlockGatherKernel(node, device, ops::BlockGather(node)) {}

  void Run(const Launch& launch) const {
    const WeightForm& form = weights_.form;
    const general::IndexTuples ids(launch, 0, 1);
    const PackedParts table = weights_.PackedIn(launch, 0);
    float* const output = Output(launch, 0);
    const auto read_rows = [&](size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) {
        const std::span row(output + i * form.depth, form.depth);
        form.ReadColumn(table, ids.Position(i), row.data());
        for (float& value : row) value *= scale_;
      }
    };
    Device::From(launch.device())
        .ParallelRanges(ids.count(), DivideUp(kGatheredWeightsPerThread, form.depth), read_rows);
  }

 private:
  BlockGatherKernel(Node node, gs_device* device, const ops::BlockGather& op)
      : BlockMatrixKernel(node, device, ops::BlockGather::kTable, op.format, op.TableShape(node),
                          1),
        scale_(op.scale) {}

  float scale_;
};

}  // namespace

void AddBlockKernels(OperatorSet& set) {
  set.AddKernel<BlockLinearKernel>("cpu", "gearshift", "BlockLinear");
  set.AddKernel<BlockGatherKernel>("cpu", "gearshift", "BlockGather");
}

}  // namespace gs::cpu
