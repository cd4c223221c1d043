// Softmax, and the normalisations other than the decoders' RMS forms.
#include "gearshift/ops/norms/embed_norm.hpp"
#include "gearshift/ops/norms/image_norms.hpp"
#include "gearshift/ops/norms/layer_norm.hpp"
#include "gearshift/ops/norms/softmax.hpp"
#include "operators/general/common.hpp"

namespace gs::gpu::general {
namespace {

constexpr std::string_view kNormsFile = "general/norms.cl";

// Softmax, LogSoftmax and LpNormalization.
class ScaleLinesKernel : Claim {
 public:
  explicit ScaleLinesKernel(Node node) : Claim(node, kDeviceFloats) {
    const size_t rank = node.input(0).shape.rank;
    if (node.op() == "LpNormalization") {
      const ops::LpNormalization op(node);
      function_ = op.p == 1 ? kOverL1Norm : kOverL2Norm;
      first_ = ResolveAxis(op.axis, rank);
      last_ = first_ + 1;
    } else {
      const ops::Softmax op(node);
      function_ = node.op() == "Softmax" ? kSoftmax : kLogSoftmax;
      first_ = ResolveAxis(op.axis, rank);
      last_ = op.flattens ? rank : first_ + 1;
    }
  }

  Program* Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    return TypedProgram(launch, kNormsFile, "ScaleLines");
  }

  void Run(const Launch& launch, Program* program) const {
    const Lines lines = LinesThrough(launch.input(0).shape, first_, last_);
    Queue(launch, program, GridOfLines(lines),
          {launch.input(0), launch.output(0), Argument::Of(lines), function_});
  }

 private:
  int function_;
  size_t first_;
  size_t last_;
};

// Those that are left null are not read or written.
struct RowOperands {
  gs_memory x{}, skip{}, skip_bias{}, scale{}, bias{};
  gs_memory y{}, sums{}, means{}, inverse_deviations{};
  size_t skip_count = 0;
};

struct RowNormalizing {
  // A row is the axis and all that follow it.
  RowNormalizing(const Launch& launch, const gs_shape& shape, size_t axis, const gs_shape& scale,
                 const gs_shape& bias)
      : program(CheckedProgram(
            launch, {kNormsFile, "NormalizeRows", kGroupSize, {{"TYPE", launch.output(0).type}}})),
        rows(LinesThrough(shape, axis, shape.rank)),
        walk(Broadcasting(shape, {scale, bias})) {}

  // With a scale and a bias for each of the output's columns.
  explicit RowNormalizing(const Launch& launch, const gs_shape& shape)
      : RowNormalizing(launch, shape, shape.rank - 1, MakeShape({SizeFromEnd(shape, 1)}),
                       MakeShape({SizeFromEnd(shape, 1)})) {}

  void Run(const Launch& launch, const RowOperands& in, float epsilon) const {
    Queue(launch, program, GridOfLines(rows),
          {in.x, in.skip, in.skip_bias, in.scale, in.bias, in.y, in.sums, in.means,
           in.inverse_deviations, Argument::Of(rows), Argument::Of(walk), in.skip_count, epsilon});
  }

  Program* program;
  Lines rows;
  Walk walk;
};

struct LayerNormKernel : Claim {
  using Op = ops::LayerNormalization;

  explicit LayerNormKernel(Node node) : Claim(node, kDeviceFloats), op(node) {
    RequireSupport(op.statistics_type == GS_FLOAT32,
                   "the GPU kernel computes in float32, and stash_type is ",
                   TypeName(op.statistics_type));
  }

  RowNormalizing Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    const gs_shape& x = launch.input(Op::kX).shape;
    return {launch, x, ResolveAxis(op.axis, x.rank), launch.input(Op::kScale).shape,
            ShapeIfGiven(launch, Op::kBias)};
  }

  void Run(const Launch& launch, const RowNormalizing& plan) const {
    plan.Run(launch,
             {.x = launch.input(Op::kX).memory,
              .scale = launch.input(Op::kScale).memory,
              .bias = OptionalInput(launch, Op::kBias),
              .y = launch.output(0).memory,
              .means = OptionalOutput(launch, Op::kMean),
              .inverse_deviations = OptionalOutput(launch, Op::kInverseDeviation)},
             op.epsilon);
  }

  Op op;
};

struct SkipNormKernel : Claim {
  using Op = ops::SkipNormalization;

  explicit SkipNormKernel(Node node) : Claim(node, kDeviceFloats), op(node) {}

  RowNormalizing Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    return RowNormalizing(launch, launch.input(Op::kX).shape);
  }

  void Run(const Launch& launch, const RowNormalizing& plan) const {
    plan.Run(launch,
             {.x = launch.input(Op::kX).memory,
              .skip = launch.input(Op::kSkip).memory,
              .skip_bias = OptionalInput(launch, op.skip_bias_input),
              .scale = launch.input(Op::kScale).memory,
              .bias = OptionalInput(launch, op.bias_input),
              .y = launch.output(0).memory,
              .sums = OptionalOutput(launch, Op::kSum),
              .means = OptionalOutput(launch, Op::kMean),
              .inverse_deviations = OptionalOutput(launch, Op::kInverseDeviation),
              .skip_count = ElementCount(launch.input(Op::kSkip).shape)},
             op.epsilon);
  }

  Op op;
};

// The first layer of a BERT: it normalises the sum of each token's embeddings.
struct EmbedNormKernel : Claim {
  using Op = ops::EmbedNormalization;

  struct Plan {
    Program* add;
    Program* count;
    RowNormalizing normalizing;
  };

  explicit EmbedNormKernel(Node node) : Claim(node), op(node) {
    RequireType(node.output(0).type, kDeviceFloats);
  }

  Plan Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    const gs_tensor& y = launch.output(0);
    return {
        CheckedProgram(launch, {kNormsFile, "AddEmbeddings", kGroupSize, {{"TYPE", y.type}}}),
        launch.HasOutput(Op::kLengths)
            ? CheckedProgram(
                  launch, {kNormsFile, "CountOnes", kGroupSize, {{"WHOLE", 1}, {"TYPE", y.type}}})
            : nullptr,
        RowNormalizing(launch, y.shape)};
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const gs_tensor& y = launch.output(0);
    const gs_memory sums = launch.HasOutput(Op::kSum) ? launch.output(Op::kSum).memory : y.memory;
    const auto rows_of = [&](size_t table) { return SizeFromEnd(ShapeIfGiven(launch, table), 2); };
    const size_t positions = launch.HasInput(Op::kPositionIds)
                                 ? SizeOf(launch.input(Op::kPositionIds).shape)
                                 : SizeOf(y.shape, 1, 2);
    Queue(launch, plan.add, GridOfItems(SizeOf(y.shape)),
          {launch.input(Op::kWordIds), launch.input(Op::kWords), rows_of(Op::kWords),
           OptionalInput(launch, Op::kPositionIds), launch.input(Op::kPositions),
           rows_of(Op::kPositions), OptionalInput(launch, Op::kSegmentIds),
           OptionalInput(launch, Op::kSegments), rows_of(Op::kSegments), sums,
           SizeOf(y.shape, 0, 2), positions, Argument::Of(DivisorOf(SizeOf(y.shape, 2))),
           FaultSlot(launch, "index {} is outside an embedding of {} rows")});
    plan.normalizing.Run(launch,
                         {.x = sums,
                          .scale = launch.input(Op::kScale).memory,
                          .bias = launch.input(Op::kBias).memory,
                          .y = y.memory},
                         op.epsilon);
    if (plan.count == nullptr) return;
    const Lines lines = LinesThrough(launch.input(Op::kWordIds).shape, 1, 2);
    Queue(launch, plan.count, GridOfLines(lines),
          {OptionalInput(launch, Op::kMask), launch.output(Op::kLengths), Argument::Of(lines)});
  }

  Op op;
};

struct ImageNormKernel : Claim {
  explicit ImageNormKernel(Node node)
      : Claim(node, kDeviceFloats), epsilon(ops::AffineNormalization(node).epsilon) {
    for (size_t i = 1; i < node.input_count(); ++i) {
      RequireSupport(node.input(i).type == node.input(0).type,
                     "the GPU kernel takes inputs of one type");
    }
  }

  float epsilon;
};

struct BatchNormKernel : ImageNormKernel {
  using Op = ops::BatchNormalization;

  explicit BatchNormKernel(Node node) : ImageNormKernel(node) {
    RequireSupport(!Op(node).trains, "the GPU kernel has no training_mode");
  }

  Program* Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    return TypedProgram(launch, kNormsFile, "NormalizeChannels");
  }

  void Run(const Launch& launch, Program* program) const {
    const gs_shape& x = launch.input(Op::kX).shape;
    const int64_t channels = SizeOf(x, 1, 2);
    const Walk walk =
        Broadcasting(MakeShape({x.sizes[0], channels, SizeOf(x, 2)}), {MakeShape({channels, 1})});
    Queue(launch, program, GridOfItems(walk.count),
          {launch.input(Op::kX), launch.input(Op::kScale), launch.input(Op::kBias),
           launch.input(Op::kMean), launch.input(Op::kVariance), launch.output(0),
           Argument::Of(walk), epsilon});
  }
};

// InstanceNormalization has a group for each channel.
struct GroupNormKernel : ImageNormKernel {
  using Op = ops::AffineNormalization;

  explicit GroupNormKernel(Node node) : ImageNormKernel(node) {
    if (node.op() == "GroupNormalization") groups = ops::GroupNormalization(node).groups;
  }

  RowNormalizing Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    const gs_shape& x = launch.input(Op::kX).shape;
    const int64_t count = groups.value_or(x.sizes[1]);
    const gs_shape parameters =
        MakeShape({count, launch.input(Op::kScale).shape.sizes[0] / count, 1});
    return {launch, MakeShape({x.sizes[0], count, x.sizes[1] / count, SizeOf(x, 2)}), 2, parameters,
            parameters};
  }

  void Run(const Launch& launch, const RowNormalizing& plan) const {
    plan.Run(launch,
             {.x = launch.input(Op::kX).memory,
              .scale = launch.input(Op::kScale).memory,
              .bias = launch.input(Op::kBias).memory,
              .y = launch.output(0).memory},
             epsilon);
  }

  std::optional<int64_t> groups;
};

const Family kNormFamily([](Kernels& kernels) {
  kernels.Add<ScaleLinesKernel>("", {"Softmax", "LogSoftmax", "LpNormalization"});
  kernels.Add<LayerNormKernel>("", {"LayerNormalization"});
  kernels.Add<SkipNormKernel>("com.microsoft", {"SkipLayerNormalization"});
  kernels.Add<EmbedNormKernel>("com.microsoft", {"EmbedLayerNormalization"});
  kernels.Add<BatchNormKernel>("", {"BatchNormalization"});
  kernels.Add<GroupNormKernel>("", {"GroupNormalization", "InstanceNormalization"});
});

}  // namespace
}  // namespace gs::gpu::general
