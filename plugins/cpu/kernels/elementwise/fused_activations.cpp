// The activations of com.microsoft, some with a bias, and gearshift.GatedSilu.
#include <array>

#include "gearshift/ops/elementwise/fused_activations.hpp"
#include "kernels/float_kernel.hpp"
#include "kernels/kernels.hpp"
#include "kernels/rows.hpp"

namespace gs::cpu {
namespace {

// `all` is as long as the tensor, and its bias repeats after `period` elements.
void ActivateInParallel(Device& device, const ActivationRow& all, size_t period) {
  const RowRoutines& routines = RowRoutinesFor(device.instruction_set());
  device.ParallelRanges(all.length, kRowElementsPerThread, [&](size_t begin, size_t end) {
    for (ActivationRow row = all; begin < end; begin += row.length) {
      const size_t column = begin % period;
      row.length = std::min(period - column, end - begin);
      row.x = all.x + begin;
      row.y = all.y + begin;
      if (all.bias != nullptr) row.bias = all.bias + column;
      if (all.factors != nullptr) row.factors = all.factors + begin;
      routines.activate(row);
    }
  });
}

template <Curve kCurve>
class BiasedActivationKernel : public FloatKernel {
 public:
  BiasedActivationKernel(Node node, gs_device* device)
      : FloatKernel(node, device), alpha_(ops::BiasedActivation(node).alpha) {}

  void Run(const Launch& launch) const {
    const size_t count = ElementCount(launch.output(0).shape);
    ActivateInParallel(Device::From(launch.device()),
                       {kCurve, alpha_, Input(launch, kX), Input(launch, kBias), nullptr,
                        Output(launch, 0), count},
                       launch.HasInput(kBias) ? ElementCount(launch.input(kBias).shape) : count);
  }

 private:
  using enum ops::BiasedActivation::Input;

  float alpha_;
};

class GatedSiluKernel : public FloatKernel {
 public:
  // An input that broadcasts is first expanded, to this offset in the workspace.
  using Plan = std::array<size_t, 2>;

  using FloatKernel::FloatKernel;

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    WorkspaceLayout workspace;
    const auto add = [&](size_t input) {
      return workspace.Add(Broadcasts(launch, input) ? ElementCount(launch.output(0).shape) : 0);
    };
    const Plan plan = {add(kGate), add(kUp)};
    workspace_bytes = workspace.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const gs_shape& shape = launch.output(0).shape;
    const auto expanded = [&](size_t input) {
      if (!Broadcasts(launch, input)) return Input(launch, input);
      return ExpandInto(launch.input(input), shape, Workspace(launch) + plan[input]);
    };
    const size_t count = ElementCount(shape);
    ActivateInParallel(
        Device::From(launch.device()),
        {Curve::kSwish, 1, expanded(kGate), nullptr, expanded(kUp), Output(launch, 0), count},
        count);
  }

 private:
  using enum ops::GatedSilu::Input;

  static bool Broadcasts(Node node, size_t input) {
    return ElementCount(node.input(input).shape) != ElementCount(node.output(0).shape);
  }
};

}  // namespace

void AddFusedActivationKernels(OperatorSet& set) {
  set.AddKernel<BiasedActivationKernel<Curve::kGelu>>("cpu", "com.microsoft", "Gelu");
  set.AddKernel<BiasedActivationKernel<Curve::kGelu>>("cpu", "com.microsoft", "BiasGelu");
  set.AddKernel<BiasedActivationKernel<Curve::kGeluTanh>>("cpu", "com.microsoft", "FastGelu");
  set.AddKernel<BiasedActivationKernel<Curve::kSwish>>("cpu", "com.microsoft", "QuickGelu");
  set.AddKernel<GatedSiluKernel>("cpu", "gearshift", "GatedSilu");
}

}  // namespace gs::cpu
