// gearshift.RotaryHeads. The angles are worked out for each token, so no table bounds the context.
#include "gearshift/ops/attention/rotary_heads.hpp"

#include "attention/kernels.hpp"
#include "attention/rotary.hpp"

namespace gs::cpu {
namespace {

class RotaryHeadsKernel : public FloatKernel {
 public:
  struct Plan {
    RotaryRule rule;
    size_t tokens;
    size_t parts;
    size_t scratch_count;  // For each part: the cosines, the sines, and a normed query or key.
  };

  RotaryHeadsKernel(Node node, gs_device* device)
      : FloatKernel(node, device, Inputs({kPositions})), op_(node) {}

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const gs_shape& x = launch.input(kX).shape;
    const RotaryRule rule{.size = static_cast<size_t>(op_.HeadSize(launch)),
                          .pairs = ElementCount(launch.input(kFrequencies).shape),
                          .interleaved = op_.is_interleaved};
    const size_t tokens = CountFromEnd(x, 2);
    const size_t parts = std::clamp<size_t>(ElementCount(x) / kRowElementsPerThread, 1,
                                            Device::From(launch.device()).thread_count);
    WorkspaceLayout layout;
    layout.Add(2 * rule.pairs + CountFromEnd(x, 1));
    workspace_bytes = parts * layout.bytes();
    return {rule, tokens, parts, layout.count()};
  }

  void Run(const Launch& launch, const Plan& plan) const {
    Device::From(launch.device()).ParallelFor(plan.parts, [&](size_t part, size_t /*thread*/) {
      const Interval tokens = PartOf(plan.tokens, 1, part, plan.parts);
      for (size_t token = tokens.begin; token < tokens.end; ++token) {
        RunToken(launch, plan.rule, token, Workspace(launch) + part * plan.scratch_count);
      }
    });
  }

 private:
  using enum ops::RotaryHeads::Input;
  using enum ops::RotaryHeads::Output;

  void RunToken(const Launch& launch, const RotaryRule& rule, size_t token, float* scratch) const {
    const Angles angles = FindAngles(launch, rule.pairs, token, scratch);
    const auto rotate = AttentionRoutinesFor(instruction_set()).rotate;
    const float* x = Input(launch, kX) + token * CountFromEnd(launch.input(kX).shape, 1);
    for (const auto& [output, norm] : {std::pair(kQuery, kQueryNorm), {kKey, kKeyNorm}}) {
      const size_t width = CountFromEnd(launch.output(output).shape, 1);
      float* const spare = scratch + 2 * rule.pairs;
      const float* heads = Clipped(Normed(launch, norm, x, width, spare), width, spare);
      float* y = Output(launch, output) + token * width;
      for (size_t first = 0; first < width; first += rule.size) {
        rotate(rule, heads + first, angles.cos, angles.sin, y + first);
      }
      x += width;
    }
    if (!launch.HasOutput(kValue)) return;
    const size_t width = CountFromEnd(launch.output(kValue).shape, 1);
    float* value = Output(launch, kValue) + token * width;
    if (Clipped(x, width, value) == x) std::copy_n(x, width, value);
  }

  Angles FindAngles(const Launch& launch, size_t pairs, size_t token, float* to) const {
    const auto position = static_cast<float>(Data<const int32_t>(launch.input(kPositions))[token]);
    const float* frequencies = Input(launch, kFrequencies);
    for (size_t pair = 0; pair < pairs; ++pair) {
      const float angle = position * frequencies[pair];
      to[pair] = std::cos(angle) * op_.magnitude;
      to[pairs + pair] = std::sin(angle) * op_.magnitude;
    }
    return {to, to + pairs};
  }

  // These return x if they have nothing to do, and else y, which may be x.
  const float* Normed(const Launch& launch, size_t norm, const float* x, size_t width,
                      float* y) const {
    if (!launch.HasInput(norm)) return x;
    const size_t length = ElementCount(launch.input(norm).shape);
    RowRoutinesFor(instruction_set())
        .normalize({.x = x,
                    .y = y,
                    .length = length,
                    .scale = {Input(launch, norm), 0},
                    .epsilon = op_.epsilon},
                   {0, width / length});
    return y;
  }

  const float* Clipped(const float* x, size_t width, float* y) const {
    if (std::isinf(op_.clip)) return x;
    std::transform(x, x + width, y,
                   [&](float each) { return std::clamp(each, -op_.clip, op_.clip); });
    return y;
  }

  ops::RotaryHeads op_;
};

}  // namespace

void AddRotaryHeadsKernel(OperatorSet& set) {
  set.AddKernel<RotaryHeadsKernel>("cpu", "gearshift", "RotaryHeads");
}

}  // namespace gs::cpu
