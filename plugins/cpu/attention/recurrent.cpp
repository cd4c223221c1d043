// LinearAttention and CausalConvWithState, whose state has one size however long the sequence is.
#include <cmath>

#include "attention/heads.hpp"
#include "attention/kernels.hpp"
#include "attention/routines.hpp"
#include "gearshift/ops/attention/recurrent.hpp"
#include "kernels/rows.hpp"
#include "products/gemm.hpp"

namespace gs::cpu {
namespace {

class LinearAttentionKernel : public FloatKernel {
 public:
  // Each thread has a state, followed by the values that a token writes to it.
  struct Plan {
    HeadSizes q;
    HeadSizes v;
    size_t scratch_count;
  };

  LinearAttentionKernel(Node node, gs_device* device)
      : LinearAttentionKernel(node, device, ops::LinearAttention(node)) {}
  LinearAttentionKernel(Node node, gs_device* device, const ops::LinearAttention& op)
      : FloatKernel(node, device),
        heads_(static_cast<size_t>(op.q_heads)),
        kv_heads_(static_cast<size_t>(op.kv_heads)),
        scale_(op.scale) {}

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const HeadSizes q(launch.input(kQ).shape, heads_);
    const HeadSizes v(launch.input(kV).shape, kv_heads_);
    WorkspaceLayout scratch;
    scratch.Add((q.size + 1) * v.size);
    workspace_bytes = scratch.bytes() * Device::From(launch.device()).thread_count;
    return {q, v, scratch.count()};
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const size_t groups = plan.v.batches * kv_heads_;
    const size_t count = plan.q.size * plan.v.size;
    const bool parallel = IsWorthSharing({plan.q.tokens, plan.q.size, plan.v.size}, groups);
    Device::From(launch.device()).ParallelForIf(parallel, groups, [&](size_t group, size_t thread) {
      float* state = Workspace(launch) + thread * plan.scratch_count;
      if (launch.HasInput(kPast)) {
        std::copy_n(Input(launch, kPast) + group * count, count, state);
      } else {
        std::fill_n(state, count, 0.0f);
      }
      for (size_t token = 0; token < plan.q.tokens; ++token) {
        const size_t row = group / kv_heads_ * plan.q.tokens + token;
        Absorb(launch, plan, row, group % kv_heads_, state);
        Answer(launch, plan, row, group % kv_heads_, state);
      }
      if (launch.HasOutput(kPresent))
        std::copy_n(state, count, Output(launch, kPresent) + group * count);
    });
  }

 private:
  using enum ops::LinearAttention::Input;
  using enum ops::LinearAttention::Output;

  // The shape function has matched the inputs that are present to the update rule.
  void Absorb(const Launch& launch, const Plan& plan, size_t row, size_t head, float* state) const {
    const size_t place = row * kv_heads_ + head;
    const size_t size = plan.v.size;
    const float* key = Input(launch, kK) + place * plan.q.size;
    const float* value = Input(launch, kV) + place * size;
    if (launch.HasInput(kDecay)) {
      const bool by_head = CountFromEnd(launch.input(kDecay).shape, 1) == kv_heads_;
      for (size_t i = 0; i < plan.q.size; ++i) {
        const float kept =
            std::exp(Input(launch, kDecay)[by_head ? place : place * plan.q.size + i]);
        for (float& element : std::span(state + i * size, size)) element *= kept;
      }
    }
    if (launch.HasInput(kBeta)) {
      const float beta =
          Input(launch, kBeta)[CountFromEnd(launch.input(kBeta).shape, 1) == 1 ? row : place];
      float* change = state + plan.q.size * size;
      AttentionRoutinesFor(instruction_set()).blend(key, plan.q.size, {state, size}, size, change);
      for (size_t j = 0; j < size; ++j) change[j] = beta * (value[j] - change[j]);
      value = change;
    }
    for (size_t i = 0; i < plan.q.size; ++i) {
      for (size_t j = 0; j < size; ++j) state[i * size + j] += key[i] * value[j];
    }
  }

  void Answer(const Launch& launch, const Plan& plan, size_t row, size_t head,
              const float* state) const {
    const size_t members = heads_ / kv_heads_;
    const size_t size = plan.v.size;
    const float scale = ScoreScale(scale_, plan.q.size);
    for (size_t member = 0; member < members; ++member) {
      const size_t place = row * heads_ + head * members + member;
      const std::span output(Output(launch, 0) + place * size, size);
      AttentionRoutinesFor(instruction_set())
          .blend(Input(launch, kQ) + place * plan.q.size, plan.q.size, {state, size}, size,
                 output.data());
      for (float& element : output) element *= scale;
    }
  }

  size_t heads_;
  size_t kv_heads_;
  float scale_;
};

class CausalConvKernel : public FloatKernel {
 public:
  CausalConvKernel(Node node, gs_device* device)
      : FloatKernel(node, device), activates_(ops::CausalConvWithState(node).applies_silu) {}

  void Run(const Launch& launch) const {
    const gs_shape& shape = launch.input(kX).shape;
    const size_t grain = DivideUp(kRowElementsPerThread, CountFromEnd(shape, 1) + 1);
    Device::From(launch.device())
        .ParallelRanges(ElementCount(shape, 0, 2), grain, [&](size_t begin, size_t end) {
          for (size_t line = begin; line < end; ++line) Convolve(launch, line);
          if (!activates_) return;
          float* y = Output(launch, 0) + begin * CountFromEnd(shape, 1);
          RowRoutinesFor(instruction_set())
              .activate({Curve::kSwish, 1, y, nullptr, nullptr, y,
                         (end - begin) * CountFromEnd(shape, 1)});
        });
  }

 private:
  using enum ops::CausalConvWithState::Input;
  using enum ops::CausalConvWithState::Output;

  // A line is one channel of one sequence.
  static void Convolve(const Launch& launch, size_t line) {
    const size_t length = CountFromEnd(launch.input(kX).shape, 1);
    const size_t channel = line % CountFromEnd(launch.input(kX).shape, 2);
    const size_t taps = CountFromEnd(launch.input(kWeight).shape, 1);
    const size_t kept = taps - 1;
    const float* x = Input(launch, kX) + line * length;
    const float* past = Input(launch, kPast);
    const float* weights = Input(launch, kWeight) + channel * taps;
    const float bias = launch.HasInput(kBias) ? Input(launch, kBias)[channel] : 0;
    const auto padded = [&](size_t i) {
      if (i >= kept) return x[i - kept];
      return past != nullptr ? past[line * kept + i] : 0;
    };
    float* y = Output(launch, 0) + line * length;
    for (size_t i = 0; i < length; ++i) {
      float sum = bias;
      for (size_t tap = 0; tap < taps; ++tap) sum += weights[tap] * padded(i + tap);
      y[i] = sum;
    }
    if (!launch.HasOutput(kPresent)) return;
    for (size_t i = 0; i < kept; ++i)
      Output(launch, kPresent)[line * kept + i] = padded(length + i);
  }

  bool activates_;
};

}  // namespace

void AddRecurrentKernels(OperatorSet& set) {
  for (const char* domain : {"", "com.microsoft"}) {
    set.AddKernel<LinearAttentionKernel>("cpu", domain, "LinearAttention");
    set.AddKernel<CausalConvKernel>("cpu", domain, "CausalConvWithState");
  }
}

}  // namespace gs::cpu
