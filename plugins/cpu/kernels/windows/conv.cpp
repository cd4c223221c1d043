// ChannelsLastConv, whose weights are packed at load, and Conv, which is left for weights that only
// a run can tell.
#include <optional>

#include "gearshift/ops/windows/conv.hpp"
#include "kernels/float_kernel.hpp"
#include "kernels/kernels.hpp"
#include "kernels/windows/convolution.hpp"
#include "kernels/windows/taps.hpp"
#include "kernels/windows/winograd.hpp"

namespace gs::cpu {
namespace {

class ConvKernelBase : public FloatKernel {
 public:
  ConvKernelBase(Node node, gs_device* device) : FloatKernel(node, device), op_(node) {}

 protected:
  using enum ops::Conv::Input;

  const ops::Conv& op() const { return op_; }

  Filters FiltersOf(Node node) const {
    return {instruction_set(), node.input(kWeights).shape, static_cast<size_t>(op_.groups)};
  }

  Convolution ConvolutionOf(const Launch& launch) const {
    return {Device::From(launch.device()), FiltersOf(launch),
            FilterWindow(launch, op_.window, launch.input(kWeights).shape),
            ElementCount(launch.input(kX).shape, 0, 1)};
  }

 private:
  ops::Conv op_;
};

// Filters that suit Winograd's method are packed for it too, after their plain form.
class ChannelsLastConvKernel : public ConvKernelBase {
 public:
  struct Plan {
    Convolution convolution;
    std::optional<Winograd> winograd;
    gs_shape convolved;
    bool broadcasts;  // The residual has another shape, and is added in a pass of its own.
    size_t convolved_offset;
  };

  ChannelsLastConvKernel(Node node, gs_device* device) : ConvKernelBase(node, device) {
    RequireSupport(node.IsConstant(kWeights), "the cpu kernel needs constant weights");
  }

  void DescribeWeight(const Launch& launch, size_t input, gs_weight_form& form) const {
    if (input != kWeights) return;
    const Filters filters = FiltersOf(launch);
    StrCat("filters/", variant(), '/', filters.groups, 'x', filters.outputs, 'x', filters.inputs,
           'x', filters.taps, '+', WinogradCount(launch))
        .copy(form.layout, sizeof(form.layout) - 1);
    form.packed_bytes = (filters.packed_count() + WinogradCount(launch)) * sizeof(float);
  }

  void PackWeight(const Launch& launch, size_t input, gs_memory target) const {
    Device& device = Device::From(launch.device());
    const Filters filters = FiltersOf(launch);
    auto* packed = static_cast<float*>(gs_memory_address(target));
    filters.Pack(device, Input(launch, input), packed);
    if (WinogradCount(launch) == 0) return;
    Winograd::Pack(device, filters, Input(launch, input), packed + filters.packed_count());
  }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const Convolution convolution = ConvolutionOf(launch);
    const gs_shape convolved =
        op().layout.Shape(launch.input(kX).shape.sizes[0], launch.input(kWeights).shape.sizes[0],
                          convolution.window().Sizes(&WindowAxis::places));
    const bool broadcasts =
        launch.HasInput(kResidual) && launch.input(kResidual).shape != convolved;
    const std::optional<Winograd> winograd = WinogradFor(launch, convolution);
    WorkspaceLayout workspace;
    workspace.Add(std::max(convolution.scratch_count(), winograd ? winograd->scratch_count() : 0));
    const size_t offset = workspace.Add(broadcasts ? ElementCount(convolved) : 0);
    workspace_bytes = workspace.bytes();
    return {convolution, winograd, convolved, broadcasts, offset};
  }

  void Run(const Launch& launch, const Plan& plan) const {
    ConvolutionOperands operands{
        Input(launch, kX), Input(launch, kWeights), Input(launch, kBias), Input(launch, kResidual),
        op().applies_relu, Output(launch, 0),       Workspace(launch)};
    if (plan.broadcasts) {
      operands.residual = nullptr;
      operands.relu = false;
      operands.y = Workspace(launch) + plan.convolved_offset;
    }
    Device& device = Device::From(launch.device());
    ConvolutionOperands transformed = operands;
    transformed.packed += plan.convolution.filters().packed_count();
    const bool is_done = plan.winograd && plan.winograd->Run(device, transformed);
    if (!is_done) plan.convolution.Run(device, operands);
    if (plan.broadcasts) AddResidual(launch, plan.convolved, operands.y);
  }

 private:
  size_t WinogradCount(Node node) const {
    return op().window.IsDense()
               ? Winograd::PackedCount(FiltersOf(node), node.input(kWeights).shape)
               : 0;
  }

  std::optional<Winograd> WinogradFor(const Launch& launch, const Convolution& plain) const {
    if (WinogradCount(launch) == 0) return std::nullopt;
    const Winograd winograd(Device::From(launch.device()), plain.filters(), plain.window(),
                            ElementCount(launch.input(kX).shape, 0, 1));
    return winograd.pays() ? std::optional(winograd) : std::nullopt;
  }

  void AddResidual(const Launch& launch, const gs_shape& convolved, const float* values) const {
    const gs_shape& shape = launch.output(0).shape;
    const bool relu = op().applies_relu;
    float* y = Output(launch, 0);
    ExpandInto(launch.input(kResidual), shape, y);
    const BroadcastIndex source(convolved, shape);
    for (size_t i = 0, count = ElementCount(shape); i < count; ++i) {
      const float sum = y[i] + values[source(i)];
      y[i] = relu && sum < 0 ? 0 : sum;
    }
  }
};

// Turns the images to channels last and back, and packs the weights, in every run.
class ConvKernel : public ConvKernelBase {
 public:
  struct Plan {
    Convolution convolution;
    size_t x;  // Offsets in the workspace.
    size_t y;
    size_t packed;
    size_t scratch;
  };

  using ConvKernelBase::ConvKernelBase;

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const Convolution convolution = ConvolutionOf(launch);
    WorkspaceLayout workspace;
    const Plan plan{convolution, workspace.Add(ElementCount(launch.input(kX).shape)),
                    workspace.Add(ElementCount(launch.output(0).shape)),
                    workspace.Add(convolution.filters().packed_count()),
                    workspace.Add(convolution.scratch_count())};
    workspace_bytes = workspace.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    Device& device = Device::From(launch.device());
    float* workspace = Workspace(launch);
    const gs_shape& x = launch.input(kX).shape;
    const gs_shape& y = launch.output(0).shape;
    const size_t batch = ElementCount(x, 0, 1);
    plan.convolution.filters().Pack(device, Input(launch, kWeights), workspace + plan.packed);
    Turn(device, Input(launch, kX), batch, ElementCount(x, 1, 2), ElementCount(x, 2),
         workspace + plan.x);
    plan.convolution.Run(device, {workspace + plan.x, workspace + plan.packed, Input(launch, kBias),
                                  nullptr, false, workspace + plan.y, workspace + plan.scratch});
    Turn(device, workspace + plan.y, batch, ElementCount(y, 2), ElementCount(y, 1, 2),
         Output(launch, 0));
  }

 private:
  // Transposes each of a batch of matrices.
  static void Turn(Device& device, const float* from, size_t batch, size_t rows, size_t columns,
                   float* to) {
    device.ParallelRanges(batch * columns, GrainOfSteps(rows), [&](size_t begin, size_t end) {
      for (size_t line = begin; line < end; ++line) {
        const size_t first = line / columns * columns * rows + line % columns;
        for (size_t row = 0; row < rows; ++row) to[line * rows + row] = from[first + row * columns];
      }
    });
  }
};

}  // namespace

void AddConvKernels(OperatorSet& set) {
  set.AddKernel<ConvKernel>("cpu", "", "Conv");
  set.AddKernel<ChannelsLastConvKernel>("cpu", "gearshift", "ChannelsLastConv");
}

}  // namespace gs::cpu
