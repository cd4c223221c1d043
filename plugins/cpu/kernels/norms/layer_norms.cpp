// LayerNormalization and RMSNormalization, also as ONNX Runtime names and fuses them.
#include <array>
#include <functional>

#include "gearshift/ops/norms/embed_norm.hpp"
#include "gearshift/ops/norms/layer_norm.hpp"
#include "kernels/float_kernel.hpp"
#include "kernels/kernels.hpp"
#include "kernels/rows.hpp"

namespace gs::cpu {
namespace {

void NormalizeRows(Device& device, const NormOperands& operands, size_t rows) {
  const RowRoutines& routines = RowRoutinesFor(device.instruction_set());
  const size_t grain = DivideUp(kRowElementsPerThread, std::max<size_t>(operands.length, 1));
  device.ParallelRanges(
      rows, grain, [&](size_t begin, size_t end) { routines.normalize(operands, {begin, end}); });
}

template <bool kCentered>
class NormKernel : public FloatKernel {
 public:
  // The scale or the bias. One that is not exactly a row is first expanded to the shape of x.
  struct Parameter {
    bool expanded;
    size_t workspace_offset;
  };

  struct Plan {
    size_t rows;
    size_t length;
    std::array<Parameter, 2> parameters;
  };

  NormKernel(Node node, gs_device* device)
      : FloatKernel(node, device),
        op_(node),
        axis_(ResolveAxis(op_.axis, node.input(kX).shape.rank)) {
    RequireSupport(op_.statistics_type == GS_FLOAT32,
                   "the cpu kernel computes in float32, and stash_type is ",
                   TypeName(op_.statistics_type));
  }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const gs_shape& x = launch.input(kX).shape;
    Plan plan{ElementCount(x, 0, axis_), ElementCount(x, axis_)};
    WorkspaceLayout workspace;
    for (const size_t input : {kScale, kBias}) {
      if (!launch.HasInput(input)) continue;
      const gs_shape& shape = launch.input(input).shape;
      const bool is_row = ElementCount(shape) == plan.length &&
                          ElementCount(WithoutLastAxes(shape, x.rank - axis_)) == 1;
      if (!is_row) plan.parameters[input - kScale] = {true, workspace.Add(ElementCount(x))};
    }
    workspace_bytes = workspace.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const NormOperands operands{
        .x = Input(launch, kX),
        .y = Output(launch, 0),
        .length = plan.length,
        .scale = ViewParameter(launch, plan, kScale),
        .bias = ViewParameter(launch, plan, kBias),
        .mean = kCentered ? Output(launch, ops::LayerNormalization::kMean) : nullptr,
        .inverse_deviation = Output(launch, Definition::kInverseDeviation),
        .epsilon = op_.epsilon,
        .centered = kCentered};
    NormalizeRows(Device::From(launch.device()), operands, plan.rows);
  }

 private:
  using Definition = std::conditional_t<kCentered, ops::LayerNormalization, ops::RmsNormalization>;
  using enum ops::RowNormalization::Input;

  static MatrixView ViewParameter(const Launch& launch, const Plan& plan, size_t input) {
    const Parameter& parameter = plan.parameters[input - kScale];
    if (!parameter.expanded) return {Input(launch, input), 0};
    float* expanded = Workspace(launch) + parameter.workspace_offset;
    return {ExpandInto(launch.input(input), launch.input(kX).shape, expanded), plan.length};
  }

  Definition op_;
  size_t axis_;
};

class SkipNormKernel : public FloatKernel {
 public:
  SkipNormKernel(Node node, gs_device* device) : FloatKernel(node, device), op_(node) {}

  void Run(const Launch& launch) const {
    const auto rows_of = [&](size_t input) {
      return ElementCount(WithoutLastAxes(launch.input(input).shape, 1));
    };
    NormalizeRows(Device::From(launch.device()),
                  {.x = Input(launch, kX),
                   .y = Output(launch, 0),
                   .length = CountFromEnd(launch.input(kX).shape, 1),
                   .scale = {Input(launch, kScale), 0},
                   .bias = {Input(launch, op_.bias_input), 0},
                   .mean = Output(launch, kMean),
                   .inverse_deviation = Output(launch, kInverseDeviation),
                   .epsilon = op_.epsilon,
                   .centered = op_.is_centred,
                   .skip = Input(launch, kSkip),
                   .skip_rows = rows_of(kSkip),
                   .skip_bias = Input(launch, op_.skip_bias_input),
                   .sum = Output(launch, kSum)},
                  rows_of(kX));
  }

 private:
  using enum ops::SkipNormalization::Input;
  using enum ops::SkipNormalization::Output;

  ops::SkipNormalization op_;
};

// The first layer of a BERT: it normalizes the sum of each token's embeddings.
class EmbedNormKernel : public FloatKernel {
 public:
  EmbedNormKernel(Node node, gs_device* device)
      : FloatKernel(node, device, Inputs({kWordIds, kSegmentIds, kMask, kPositionIds})),
        op_(node) {}

  void Run(const Launch& launch) const {
    const gs_shape& shape = launch.output(0).shape;
    const size_t length = CountFromEnd(shape, 2);
    const size_t width = CountFromEnd(shape, 1);
    const size_t tokens = ElementCount(shape, 0, 2);
    float* sums = Output(launch, launch.HasOutput(kSum) ? kSum : size_t{0});
    std::fill_n(sums, tokens * width, 0.0f);
    for (size_t token = 0; token < tokens; ++token) {
      const auto id = [&](size_t input) -> int64_t {
        if (!launch.HasInput(input)) return static_cast<int64_t>(token % length);
        const gs_tensor& ids = launch.input(input);
        return Data<const int32_t>(ids)[token % ElementCount(ids.shape)];
      };
      float* sum = sums + token * width;
      AddEmbedding(launch.input(kWords), id(kWordIds), sum);
      AddEmbedding(launch.input(kPositions), id(kPositionIds), sum);
      if (launch.HasInput(kSegments)) AddEmbedding(launch.input(kSegments), id(kSegmentIds), sum);
    }
    NormalizeRows(Device::From(launch.device()),
                  {.x = sums,
                   .y = Output(launch, 0),
                   .length = width,
                   .scale = {Input(launch, kScale), 0},
                   .bias = {Input(launch, kBias), 0},
                   .epsilon = op_.epsilon,
                   .centered = true},
                  tokens);

    for (size_t batch = 0; launch.HasOutput(kLengths) && batch < CountFromEnd(shape, 3); ++batch) {
      int32_t& count = Data<int32_t>(launch.output(kLengths))[batch];
      count = 0;
      if (!launch.HasInput(kMask)) continue;
      const int32_t* mask = Data<const int32_t>(launch.input(kMask)) + batch * length;
      count = static_cast<int32_t>(std::count(mask, mask + length, 1));
    }
  }

 private:
  using enum ops::EmbedNormalization::Input;
  using enum ops::EmbedNormalization::Output;

  static void AddEmbedding(const gs_tensor& table, int64_t id, float* sum) {
    if (id < 0 || id >= table.shape.sizes[0]) {
      Fail(GS_OUT_OF_RANGE, "index ", id, " is outside an embedding of shape ", table.shape);
    }
    const float* row = Data<const float>(table) + id * table.shape.sizes[1];
    std::transform(row, row + table.shape.sizes[1], sum, sum, std::plus());
  }

  ops::EmbedNormalization op_;
};

}  // namespace

void AddNormKernels(OperatorSet& set) {
  set.AddKernel<NormKernel<true>>("cpu", "", "LayerNormalization");
  set.AddKernel<NormKernel<false>>("cpu", "", "RMSNormalization");
  set.AddKernel<NormKernel<false>>("cpu", "", "SimplifiedLayerNormalization");
  set.AddKernel<EmbedNormKernel>("cpu", "com.microsoft", "EmbedLayerNormalization");
  set.AddKernel<SkipNormKernel>("cpu", "com.microsoft", "SkipLayerNormalization");
  set.AddKernel<SkipNormKernel>("cpu", "com.microsoft", "SkipSimplifiedLayerNormalization");
}

}  // namespace gs::cpu
