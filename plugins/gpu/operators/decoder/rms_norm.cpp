// RMSNormalization, under both its names, and SkipSimplifiedLayerNormalization.
#include "gearshift/ops/norms/layer_norm.hpp"
#include "operators/operator.hpp"

namespace gs::gpu {
namespace {

class RmsNormKernel {
 public:
  explicit RmsNormKernel(Node node) : has_skip_(node.op() == "SkipSimplifiedLayerNormalization") {
    const gs_tensor& x = node.input(0);
    const gs_tensor& scale = node.input(scale_input());
    epsilon_ = has_skip_ ? Skip(node).epsilon : ops::RmsNormalization(node).epsilon;
    const size_t axis =
        ResolveAxis(has_skip_ ? -1 : ops::RmsNormalization(node).axis, x.shape.rank);
    const gs_shape row = SubShape(x.shape, axis, x.shape.rank);
    RequireSupport(x.type == GS_FLOAT32 && scale.type == GS_FLOAT32, "it is not in float32");
    RequireSupport(has_skip_ || (IsStatic(row) && scale.shape == row),
                   "the scale has not the fixed shape of one row");
    scale_is_weight_ = node.IsConstant(scale_input());
  }

  Program* Prepare(const Launch& launch, size_t& /*workspace_bytes*/) const {
    return ProgramFor(launch, {"decoder/rms_norm.cl", "RmsNorm"});
  }

  void Run(const Launch& launch, Program* program) const {
    const size_t length = ElementCount(launch.input(scale_input()).shape);
    RequireSupport(length > 0, "its rows are empty");
    const auto rows_of = [&](size_t input) {
      return ElementCount(launch.input(input).shape) / length;
    };
    Queue(launch, program, {rows_of(0)},
          {launch.input(0), has_skip_ ? launch.input(Skip::kSkip).memory : gs_memory{},
           OptionalInput(launch, kSkipBias), launch.input(scale_input()), launch.output(0),
           OptionalOutput(launch, Skip::kSum),
           has_skip_ ? OptionalOutput(launch, Skip::kMean) : gs_memory{},
           OptionalOutput(launch, has_skip_ ? size_t{Skip::kInverseDeviation}
                                            : size_t{ops::RmsNormalization::kInverseDeviation}),
           length, has_skip_ ? rows_of(Skip::kSkip) : 1, scale_is_weight_, epsilon_});
  }

 private:
  using Skip = ops::SkipNormalization;
  static constexpr size_t kSkipBias = 3;

  size_t scale_input() const {
    return has_skip_ ? size_t{Skip::kScale} : size_t{ops::RmsNormalization::kScale};
  }

  bool has_skip_;
  bool scale_is_weight_;
  float epsilon_;
};

const Family kRmsNorms([](Kernels& kernels) {
  kernels.Add<RmsNormKernel>("", {"RMSNormalization", "SimplifiedLayerNormalization"});
  kernels.Add<RmsNormKernel>("com.microsoft", {"SkipSimplifiedLayerNormalization"});
});

}  // namespace
}  // namespace gs::gpu
