// BlockGather, from the tiles that a product reads too.
#include "decoder/indices.cl"
#include "decoder/step.cl"

// x counts the ids. A work-item does what one lane holds of one step of the row.
KERNEL void GatherRows(GLOBAL const uchar* tiles, GLOBAL const int* ids, uint ids_are_wide,
                       GLOBAL float* y, uint rows, uint depth, uint tile_bytes, float scale,
                       GLOBAL Fault* fault) {
  const uint index = (GroupY() * GROUP_SIZE + LocalId()) / 4;
  if (index * STEP_DEPTH >= depth) return;
  const long id = IndexAt(ids, ids_are_wide, GroupX());
  const bool is_valid = id >= 0 && id < rows;
  if (!is_valid) Report(fault, id, rows);
  const uint row = is_valid ? id : 0;
  const Step step = LoadStep(tiles + (ulong)(row / FRAGMENT_SIZE) * tile_bytes, index,
                             row % FRAGMENT_SIZE / 2 * 4 + LaneQuad());
  UNROLL for (int fragment = 0; fragment < STEP_FRAGMENTS; ++fragment) {
    const int group = fragment / GROUP_FRAGMENTS;
    const float2 own = row % 2 ? ScaleOf(&step, 1, group) : ScaleOf(&step, 0, group);
    float4 quad = (row % 2 ? QuadOf(&step, fragment, 1) : QuadOf(&step, fragment, 0)) * own.x;
    if (HAS_OFFSETS) quad += own.y;
    quad *= scale;
    const float values[4] = {quad.x, quad.y, quad.z, quad.w};
    const uint first = index * STEP_DEPTH + fragment * FRAGMENT_SIZE + 4 * LaneQuad();
    UNROLL for (int i = 0; i < 4; ++i) {
      if (first + i < depth) y[(ulong)GroupX() * depth + first + i] = values[i];
    }
  }
}
