// Rotary position embedding, of every head of a tensor.
#pragma once

#include "attention/heads.hpp"
#include "attention/routines.hpp"
#include "kernels/rows.hpp"

namespace gs::cpu {

// Which row of the tables of cos and sin each token takes.
struct Positions {
  const int64_t* ids;
  size_t batch_stride;
  bool counts_up;  // A sequence has only its first token's id.

  size_t At(size_t batch, size_t token) const {
    return static_cast<size_t>(ids[batch * batch_stride + (counts_up ? 0 : token)]) +
           (counts_up ? token : 0);
  }

  void RequireBelow(size_t limit, const HeadSizes& sizes) const;
};

struct Angles {
  const float* cos;
  const float* sin;

  Angles Row(size_t row, size_t stride) const { return {cos + row * stride, sin + row * stride}; }
};

// angles_of(batch, head, token) finds a row's. x and y have a column stride of 1.
template <typename FindAngles>
void RotateHeads(Device& device, const RotaryRule& rule, const HeadSizes& sizes, ConstHeads x,
                 Heads<float> y, const FindAngles& angles_of) {
  if (sizes.rows() * sizes.size == 0) return;
  const auto rotate = AttentionRoutinesFor(device.instruction_set()).rotate;
  const size_t grain = DivideUp(kRowElementsPerThread, sizes.heads * sizes.size);
  device.ParallelRanges(sizes.batches * sizes.tokens, grain, [&](size_t begin, size_t end) {
    for (size_t index = begin; index < end; ++index) {
      const size_t batch = index / sizes.tokens;
      const size_t token = index % sizes.tokens;
      for (size_t head = 0; head < sizes.heads; ++head) {
        const Angles angles = angles_of(batch, head, token);
        rotate(rule, x.Row(batch, head, token), angles.cos, angles.sin, y.Row(batch, head, token));
      }
    }
  });
}

}  // namespace gs::cpu
