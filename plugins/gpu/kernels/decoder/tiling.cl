// How a matrix lies on the device, whatever its block format. operators/decoder/tiled_matrix.cpp
// works out the same sizes.
//
// A tile is 16 rows, and lies in one piece, as steps of 64 of depth. A step holds each lane's 32
// weights (see fragment.cl) in as many words as a weight has bits, so that a subgroup reads it in
// whole lines:
//   the low bits of the codes, then their high bits, if a code has 3, 5 or 6
//   the bytes of the scales, row by row
// If the format has scales of scales, a word of them for each row comes before every four steps.
// In a gated matrix, each row of the gate and its partner make one pair.
#include "decoder/fragment.cl"

#define STEP_DEPTH 64
#define STEP_FRAGMENTS 4
#define RUN_STEPS 4

FUNCTION uint LowBits(uint bits) { return bits >= 8 ? bits : bits & 4 ? 4 : 2; }

FUNCTION ulong RunOffset(uint step, uint step_bytes, uint run_bytes) {
  return (ulong)(step / RUN_STEPS) * (RUN_STEPS * step_bytes + run_bytes);
}
FUNCTION ulong StepOffset(uint step, uint step_bytes, uint run_bytes) {
  return (ulong)step * step_bytes + (step / RUN_STEPS + 1) * run_bytes;
}

// Of one of the `words` that each lane has in a plane.
FUNCTION ulong WordOffset(uint lane, uint word, uint words) {
  return (ulong)(lane * min(words, 4u) * 4) + (word / 4 * SUBGROUP_SIZE * 16 + word % 4 * 4);
}
