// The RMS norm of x + skip + bias. A work-group does one row.

#define KEPT 16  // A work-item keeps this many elements in registers, and reads any others twice.

FUNCTION float SumAt(GLOBAL const float* x, GLOBAL const float* skip, GLOBAL const float* bias,
                     uint i) {
  return x[i] + (skip ? skip[i] : 0) + (bias ? bias[i] : 0);
}

// The skip's rows repeat. `scale_is_weight` says that no kernel writes the scale.
KERNEL void RmsNorm(GLOBAL const float* x, GLOBAL const float* skip, GLOBAL const float* bias,
                    GLOBAL const float* scale, GLOBAL float* y, GLOBAL float* sum,
                    GLOBAL float* mean, GLOBAL float* inverse_deviation, uint length,
                    uint skip_rows, uint scale_is_weight, float epsilon) {
  USE_SCRATCH;
  LetNextKernelStart();
  if (!scale_is_weight) AwaitInputs();
  float scales[KEPT];
  UNROLL for (int i = 0; i < KEPT; ++i) {
    scales[i] = i * GROUP_SIZE + LocalId() < length ? scale[i * GROUP_SIZE + LocalId()] : 0;
  }
  const ulong first = (ulong)GroupX() * length;
  x += first;
  if (skip) skip += (ulong)(GroupX() % skip_rows) * length;
  AwaitInputs();

  float kept[KEPT];
  UNROLL for (int i = 0; i < KEPT; ++i) {
    const uint at = i * GROUP_SIZE + LocalId();
    kept[i] = at < length ? SumAt(x, skip, bias, at) : 0;
  }
  float squares = 0;
  UNROLL for (int i = 0; i < KEPT; ++i) squares = fma(kept[i], kept[i], squares);
  for (uint at = KEPT * GROUP_SIZE + LocalId(); at < length; at += GROUP_SIZE) {
    const float value = SumAt(x, skip, bias, at);
    squares = fma(value, value, squares);
  }
  const float factor = 1 / sqrt(GroupSum(squares, scratch) / length + epsilon);
  if (mean && LocalId() == 0) mean[GroupX()] = 0;
  if (inverse_deviation && LocalId() == 0) inverse_deviation[GroupX()] = factor;

  UNROLL for (int i = 0; i < KEPT; ++i) {
    const uint at = i * GROUP_SIZE + LocalId();
    if (at < length) y[first + at] = kept[i] * factor * scales[i];
    if (at < length && sum) sum[first + at] = kept[i];
  }
  for (uint at = KEPT * GROUP_SIZE + LocalId(); at < length; at += GROUP_SIZE) {
    const float value = SumAt(x, skip, bias, at);
    y[first + at] = value * factor * scale[at];
    if (sum) sum[first + at] = value;
  }
}
