// Ends a product whose slices went to different work-groups.
#include "decoder/layer.cl"

FUNCTION float SumOfSlices(GLOBAL const float* first, ulong apart) {
  float sum = 0;
  UNROLL for (int share = 0; share < SHARES; ++share) {
    float total = 0;
    UNROLL for (int slice = 0; slice < SLICES; ++slice)
      total += first[(share * SLICES + slice) * apart];
    sum += total;
  }
  return sum;
}

// `parts` is [SHARES, SLICES, tokens, rows]; y counts the tokens.
KERNEL void JoinSlices(GLOBAL const float* parts, GLOBAL const float* bias,
                       GLOBAL const float* residual, GLOBAL float* y, Layer layer) {
  LetNextKernelStart();
  AwaitInputs();
  const uint column = GlobalId();
  if (column >= ColumnsOf(layer)) return;
  const ulong at = (ulong)GroupY() * ColumnsOf(layer) + column;
  const float added = residual ? residual[at] : 0;
  parts += (ulong)GroupY() * layer.rows + (column << layer.is_gated);
  const ulong apart = (ulong)GroupsY() * layer.rows;
  const float sum = SumOfSlices(parts, apart);
  const float partner = SumOfSlices(parts + layer.is_gated, apart);
  y[at] = Finished(layer, bias, column, sum, partner) + added;
}
