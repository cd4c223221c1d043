// LayerNormalization and RMSNormalization.
#include <array>

#include "tuned/float_kernel.hpp"
#include "tuned/kernels.hpp"
#include "tuned/rows.hpp"

namespace gs::cpu {
namespace {

template <bool kCentered>
class NormKernel : public FloatKernel {
 public:
  // The scale or the bias. One that is not exactly a row is first expanded to the shape of x.
  struct Parameter {
    bool expanded;
    size_t workspace_offset;
  };

  struct Plan {
    const RowRoutines* routines;
    size_t rows;
    size_t length;
    size_t grain;
    std::array<Parameter, 2> parameters;
  };

  NormKernel(Node node, gs_device* device)
      : FloatKernel(node, device),
        axis_(ResolveAxis(node.Int("axis", -1), node.input(0).shape.rank)),
        epsilon_(node.Float("epsilon", 1e-5f)) {
    const auto stash_type = static_cast<gs_type>(node.Int("stash_type", GS_FLOAT32));
    RequireSupport(stash_type == GS_FLOAT32,
                   "the cpu kernel computes in float32, and stash_type is ", TypeName(stash_type));
  }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const gs_shape& x = launch.input(0).shape;
    Plan plan{&RowRoutinesFor(instruction_set()), ElementCount(x, 0, axis_),
              ElementCount(x, axis_)};
    plan.grain = DivideUp(kRowElementsPerThread, std::max<size_t>(plan.length, 1));
    WorkspaceLayout workspace;
    for (size_t input = 1; input <= plan.parameters.size(); ++input) {
      if (!launch.HasInput(input)) continue;
      const gs_shape& shape = launch.input(input).shape;
      const bool is_row = ElementCount(shape) == plan.length &&
                          ElementCount(WithoutLastAxes(shape, x.rank - axis_)) == 1;
      if (!is_row) plan.parameters[input - 1] = {true, workspace.Add(ElementCount(x))};
    }
    workspace_bytes = workspace.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const NormOperands operands{.x = Input(launch, 0),
                                .y = Output(launch, 0),
                                .length = plan.length,
                                .scale = ViewParameter(launch, plan, 1),
                                .bias = ViewParameter(launch, plan, 2),
                                .mean = Output(launch, 1),
                                .inverse_deviation = Output(launch, 2),
                                .epsilon = epsilon_,
                                .centered = kCentered};
    Device::From(launch.device())
        .ParallelRanges(plan.rows, plan.grain, [&](size_t begin, size_t end) {
          plan.routines->normalize(operands, {begin, end});
        });
  }

 private:
  static MatrixView ViewParameter(const Launch& launch, const Plan& plan, size_t input) {
    const Parameter& parameter = plan.parameters[input - 1];
    const float* values = Input(launch, input);
    if (!parameter.expanded) return {values, 0};
    const BroadcastIndex source(launch.input(input).shape, launch.input(0).shape);
    float* expanded = Workspace(launch) + parameter.workspace_offset;
    for (size_t i = 0; i < plan.rows * plan.length; ++i) expanded[i] = values[source(i)];
    return {expanded, plan.length};
  }

  size_t axis_;
  float epsilon_;
};

}  // namespace

void AddNormKernels(OperatorSet& set) {
  set.AddKernel<NormKernel<true>>("cpu", "", "LayerNormalization");
  set.AddKernel<NormKernel<false>>("cpu", "", "RMSNormalization");
}

}  // namespace gs::cpu
