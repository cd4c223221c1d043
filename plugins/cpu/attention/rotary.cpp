// RotaryEmbedding, standard and of com.microsoft, and gearshift.Rotary.
#include "attention/rotary.hpp"

#include "attention/kernels.hpp"
#include "gearshift/ops/attention/rotary.hpp"

namespace gs::cpu {

void Positions::RequireBelow(size_t limit, const HeadSizes& sizes) const {
  for (size_t batch = 0; batch < sizes.batches; ++batch) {
    for (size_t token = 0; token < sizes.tokens; ++token) {
      if (At(batch, token) < limit) continue;
      Fail(GS_OUT_OF_RANGE, "a token is at position ", static_cast<int64_t>(At(batch, token)),
           ", but cos and sin have ", limit, " rows");
    }
  }
}

namespace {

class RotaryEmbeddingKernel : public FloatKernel {
 public:
  RotaryEmbeddingKernel(Node node, gs_device* device)
      : FloatKernel(node, device, uint64_t{1} << ops::RotaryEmbedding(node).ids_input), op_(node) {}

  void Run(const Launch& launch) const {
    const gs_tensor& input = launch.input(0);
    const gs_shape& table = launch.input(op_.cos_input).shape;
    const size_t pairs = CountFromEnd(table, 1);
    const auto heads = static_cast<size_t>(op_.head_count);
    const bool counts_heads = heads == 0 && input.shape.rank == 3;
    const HeadSizes sizes(input.shape,
                          counts_heads ? CountFromEnd(input.shape, 1) / (2 * pairs) : heads);
    const RotaryRule rule{sizes.size, pairs, op_.interleaved};
    const ConstHeads x = HeadsOfEither<const float>(input, sizes.size);
    const Heads<float> y = HeadsOfEither<float>(launch.output(0), sizes.size);
    const Angles tables{Input(launch, op_.cos_input), Input(launch, op_.sin_input)};
    Device& device = Device::From(launch.device());

    if (!launch.HasInput(op_.ids_input)) {
      const ConstHeads rows = HeadsOf(tables.cos, table, {1, 0, 2, 3});
      RotateHeads(device, rule, sizes, x, y, [&](size_t batch, size_t /*head*/, size_t token) {
        const float* cos = rows.Row(batch, 0, token);
        return Angles{cos, tables.sin + (cos - tables.cos)};
      });
      return;
    }
    const gs_tensor& ids = launch.input(op_.ids_input);
    const Positions positions{Data<const int64_t>(ids),
                              CountFromEnd(ids.shape, 2) == 1 ? 0 : sizes.tokens,
                              ids.shape.rank < 2};
    positions.RequireBelow(CountFromEnd(table, 2), sizes);
    RotateHeads(device, rule, sizes, x, y, [&](size_t batch, size_t /*head*/, size_t token) {
      return tables.Row(positions.At(batch, token), pairs);
    });
  }

 private:
  ops::RotaryEmbedding op_;
};

class FusedRotaryKernel : public FloatKernel {
 public:
  FusedRotaryKernel(Node node, gs_device* device)
      : FloatKernel(node, device), axes_(HeadAxesOf(ops::FusedRotary(node).order)) {}

  void Run(const Launch& launch) const {
    const gs_tensor& y = launch.output(0);
    const HeadSizes sizes(y.shape, 0);
    const auto view = [&](size_t input, const HeadAxes& axes) {
      return HeadsOf(Input(launch, input), launch.input(input).shape, axes);
    };
    const ConstHeads cos = view(ops::FusedRotary::kCos, kHeadsFirst);
    const ConstHeads sin = view(ops::FusedRotary::kSin, kHeadsFirst);
    RotateHeads(Device::From(launch.device()),
                {.size = sizes.size, .pairs = sizes.size / 2, .second_angle = sizes.size / 2},
                sizes, view(0, axes_), HeadsOfEither<float>(y, sizes.size),
                [&](size_t batch, size_t head, size_t token) {
                  return Angles{cos.Row(batch, head, token), sin.Row(batch, head, token)};
                });
  }

 private:
  HeadAxes axes_;
};

}  // namespace

void AddRotaryKernels(OperatorSet& set) {
  set.AddKernel<RotaryEmbeddingKernel>("cpu", "", "RotaryEmbedding");
  set.AddKernel<RotaryEmbeddingKernel>("cpu", "com.microsoft", "RotaryEmbedding");
  set.AddKernel<FusedRotaryKernel>("cpu", "gearshift", "Rotary");
}

}  // namespace gs::cpu
