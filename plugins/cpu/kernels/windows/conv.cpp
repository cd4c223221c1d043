// The convolutions of floats. With channels last their weights are packed at load. The standard
// forms are left for weights that only a run can tell, and pack them each time.
#include <optional>
#include <variant>

#include "kernels/kernels.hpp"
#include "kernels/windows/transposed.hpp"
#include "kernels/windows/turning.hpp"
#include "kernels/windows/winograd.hpp"

namespace gs::cpu {
namespace {

class ConvKernel : public FloatKernel {
 public:
  using Method = std::variant<Convolution, TransposedConvolution>;

  struct Plan {
    Method method;
    std::optional<Winograd> winograd;
    gs_shape convolved;
    bool broadcasts;  // The residual has another shape, and is added in a pass of its own.
    TurnedImage x, residual, y;
    size_t scratch, packed, before_residual;  // Offsets in the workspace.
  };

  ConvKernel(Node node, gs_device* device) : FloatKernel(node, device), op_(node) {
    RequireSupport(!packs_at_load() || node.IsConstant(kWeights),
                   "the cpu kernel needs constant weights");
  }

  // Filters that suit Winograd's method are packed for it too, after their plain form.
  void DescribeWeight(const Launch& launch, size_t input, gs_weight_form& form) const {
    if (input != kWeights || !packs_at_load()) return;
    const Filters filters = FiltersOf(launch);
    StrCat("filters/", filters, '+', WinogradCount(launch))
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
    const Device& device = Device::From(launch.device());
    const gs_tensor& x = launch.input(kX);
    const Filters filters = FiltersOf(launch);
    const Window window = op_.WindowOf(x.shape, launch.input(kWeights).shape);
    const size_t batch = ElementCount(x.shape, 0, 1);
    Plan plan{op_.is_transposed ? Method(TransposedConvolution(device, filters, window, batch))
                                : Method(Convolution(device, filters, window, batch))};
    size_t scratch = std::visit([](const auto& each) { return each.scratch_count(); }, plan.method);
    if (WinogradCount(launch) > 0) {
      if (const Winograd winograd(device, filters, window, batch); winograd.pays()) {
        plan.winograd = winograd;
        scratch = std::max(scratch, winograd.scratch_count());
      }
    }
    WorkspaceLayout workspace;
    plan.scratch = workspace.Add(scratch);
    plan.packed = workspace.Add(packs_at_load() ? 0 : filters.packed_count());
    plan.x = {op_.layout, x, workspace};
    plan.y = {op_.layout, launch.output(0), workspace};
    if (launch.HasInput(kResidual)) {
      plan.residual = {op_.layout, launch.input(kResidual), workspace};
      plan.convolved = op_.Convolved(x.shape, launch.input(kWeights).shape);
      plan.broadcasts = launch.input(kResidual).shape != plan.convolved;
      plan.before_residual = workspace.Add(plan.broadcasts ? ElementCount(plan.convolved) : 0);
    }
    workspace_bytes = workspace.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    ConvolutionOperands operands{.x = plan.x.Read<float>(launch, launch.input(kX)),
                                 .packed = PackedWeights(launch, plan),
                                 .bias = Input(launch, kBias),
                                 .scratch = Workspace(launch) + plan.scratch};
    const ImageActivation activation(instruction_set(), op_.activation);
    if (plan.broadcasts) {
      operands.y = Workspace(launch) + plan.before_residual;
      Convolve(launch, plan, operands);
      AddResidual(launch, plan.convolved, operands.y);
      return activation.Apply(Elements<float>(launch.output(0)));
    }
    if (launch.HasInput(kResidual)) {
      operands.residual = plan.residual.Read<float>(launch, launch.input(kResidual));
    }
    operands.activation = activation;
    operands.y = plan.y.Address<float>(launch, launch.output(0));
    Convolve(launch, plan, operands);
    plan.y.Write(launch, launch.output(0));
  }

 private:
  using enum ops::Conv::Input;

  bool packs_at_load() const { return op_.layout.channels_last(); }

  Filters FiltersOf(Node node) const {
    return {instruction_set(), op_, node.input(kWeights).shape};
  }

  size_t WinogradCount(Node node) const {
    return packs_at_load() && op_.window.IsDense()
               ? Winograd::PackedCount(FiltersOf(node), node.input(kWeights).shape)
               : 0;
  }

  const float* PackedWeights(const Launch& launch, const Plan& plan) const {
    if (packs_at_load()) return Input(launch, kWeights);
    float* packed = Workspace(launch) + plan.packed;
    FiltersOf(launch).Pack(Device::From(launch.device()), Input(launch, kWeights), packed);
    return packed;
  }

  void Convolve(const Launch& launch, const Plan& plan, const ConvolutionOperands& operands) const {
    Device& device = Device::From(launch.device());
    if (plan.winograd) {
      ConvolutionOperands transformed = operands;
      transformed.packed += FiltersOf(launch).packed_count();
      if (plan.winograd->Run(device, transformed)) return;
    }
    std::visit([&](const auto& method) { method.Run(device, operands); }, plan.method);
  }

  static void AddResidual(const Launch& launch, const gs_shape& convolved, const float* values) {
    const gs_shape& shape = launch.output(0).shape;
    float* y = Output(launch, 0);
    ExpandInto(launch.input(kResidual), shape, y);
    const BroadcastIndex source(convolved, shape);
    for (size_t i = 0, count = ElementCount(shape); i < count; ++i) y[i] += values[source(i)];
  }

  ops::Conv op_;
};

}  // namespace

void AddConvKernels(OperatorSet& set) {
  for (const char* op : {"Conv", "ConvTranspose"}) set.AddKernel<ConvKernel>("cpu", "", op);
  set.AddKernel<ConvKernel>("cpu", "com.microsoft", "FusedConv");
  set.AddKernel<ConvKernel>("cpu", "gearshift", "ChannelsLastConv");
  set.AddKernel<ConvKernel>("cpu", "gearshift", "ChannelsLastConvTranspose");
}

}  // namespace gs::cpu
