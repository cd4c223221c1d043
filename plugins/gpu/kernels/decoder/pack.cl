// Turns rows of GGUF's blocks into tiles, at load. One program serves all the formats.
#include "decoder/tiling.cl"

enum { Q4_0 = 2, Q4_1, Q5_0 = 6, Q5_1, Q8_0, Q2_K = 10, Q3_K, Q4_K, Q5_K, Q6_K };
enum { IQ4_NL = 20, IQ4_XS = 23, MXFP4 = 39 };

typedef struct {
  uint type;
  uint block_weights;
  uint block_bytes;
  uint bits;
  uint scale_bytes;
  uint run_bytes;
  uint tile_bytes;
  uint depth;
} Packing;

// In planes of `width` bytes, each byte holds elements that are `width` apart.
FUNCTION uint Interleaved(GLOBAL const uchar* planes, uint width, uint bits, uint i) {
  const uint field = i / width * bits;
  return planes[field / 8 * width + i % width] >> field % 8 & ((1 << bits) - 1);
}

FUNCTION uint CodeIn(uint type, GLOBAL const uchar* block, uint i) {
  switch (type) {
    case Q8_0: return block[2 + i];
    case MXFP4: return Interleaved(block + 1, 16, 4, i);
    case Q4_1: return Interleaved(block + 4, 16, 4, i);
    case Q5_0: return Interleaved(block + 6, 16, 4, i) | Interleaved(block + 2, 1, 1, i) << 4;
    case Q5_1: return Interleaved(block + 8, 16, 4, i) | Interleaved(block + 4, 1, 1, i) << 4;
    case Q2_K: return Interleaved(block + 16, 32, 2, i);
    case Q3_K: return Interleaved(block + 32, 32, 2, i) | Interleaved(block, 32, 1, i) << 2;
    case Q4_K: return Interleaved(block + 16, 32, 4, i);
    case Q5_K: return Interleaved(block + 48, 32, 4, i) | Interleaved(block + 16, 32, 1, i) << 4;
    case Q6_K: return Interleaved(block, 64, 4, i) | Interleaved(block + 128, 32, 2, i) << 4;
    case IQ4_XS: return Interleaved(block + 8, 16, 4, i);
    default: return Interleaved(block + 2, 16, 4, i);  // Q4_0 and IQ4_NL.
  }
}

// Of Q4_K and Q5_K.
FUNCTION uint SixBits(GLOBAL const uchar* packed, uint group, uint is_offset) {
  const uint first = packed[4 * is_offset + group % 4];
  return group < 4 ? first & 63 : (packed[4 + group] >> 4 * is_offset & 15) | first >> 6 << 4;
}

FUNCTION uint ScaleByteIn(Packing packing, GLOBAL const uchar* row, uint step, uint byte) {
  if (packing.run_bytes == 0) {  // Two blocks, each of which opens with its scale.
    const uint each = packing.scale_bytes / 2;
    const uint block = 2 * step + byte / each;
    return block * 32 < packing.depth ? row[block * packing.block_bytes + byte % each] : 0;
  }
  GLOBAL const uchar* block = row + step / RUN_STEPS * packing.block_bytes;
  const uint i = step % RUN_STEPS * packing.scale_bytes + byte;
  switch (packing.type) {
    case Q2_K: return block[i];
    case Q3_K:
      return (Interleaved(block + 96, 8, 4, i) | Interleaved(block + 104, 4, 2, i) << 4) - 32;
    case Q6_K: return block[192 + i];
    case IQ4_XS:
      return (Interleaved(block + 4, 1, 4, i) | Interleaved(block + 2, 1, 2, i) << 4) - 32;
    default: return SixBits(block + 4, step % RUN_STEPS * 2 + byte % 2, byte / 2);
  }
}

FUNCTION uint RunWordIn(uint type, GLOBAL const uchar* block) {
  GLOBAL const ushort* halves = (GLOBAL const ushort*)block;
  switch (type) {
    case Q2_K: return halves[40] | (uint)halves[41] << 16;
    case Q3_K: return halves[54];
    case Q6_K: return halves[104];
    default: return halves[0] | (uint)halves[1] << 16;
  }
}

// A row that the matrix lacks is null, and becomes zeros, as does the depth past its end.
typedef struct {
  GLOBAL const uchar* even;
  GLOBAL const uchar* odd;
} RowPair;

FUNCTION uint FloatWord(Packing packing, RowPair rows, uint first, uint word) {
  const bool is_wide = packing.bits == 32;
  GLOBAL const uchar* row = (is_wide ? word / 4 : word) % 2 ? rows.odd : rows.even;
  const uint at = first + (is_wide ? word / 8 * 16 + word % 4 : word / 4 * 16 + (word & 2));
  if (!row || at >= packing.depth) return 0;
  if (is_wide) return ((GLOBAL const uint*)row)[at];
  GLOBAL const ushort* halves = (GLOBAL const ushort*)row + at;
  return halves[0] | (at + 1 < packing.depth ? (uint)halves[1] << 16 : 0);
}

// A word of the plane that holds `bits` bits of each code, from `shift` on.
FUNCTION uint CodeWord(Packing packing, RowPair rows, uint first, uint word, uint bits,
                       uint shift) {
  uint packed = 0;
  for (uint place = 0; place < 8; place += bits) {
    const uint field = (8 * word + place) / bits;
    GLOBAL const uchar* row = field % 2 ? rows.odd : rows.even;
    const uint at = first + field / 2 * FRAGMENT_SIZE;
    if (!row || at >= packing.depth) continue;
    GLOBAL const uchar* block = row + at / packing.block_weights * packing.block_bytes;
    for (uint i = 0; i < 4; ++i) {
      const uint code = CodeIn(packing.type, block, at % packing.block_weights + i);
      packed |= (code >> shift & ((1 << bits) - 1)) << (i % 2 * 16 + i / 2 * 8 + place);
    }
  }
  return packed;
}

// A subgroup packs one step; y counts the tiles.
KERNEL void Pack(GLOBAL const uchar* source, GLOBAL uchar* tiles, Packing packing, uint rows,
                 uint is_gated) {
  const uint step = GroupX() * SUBGROUPS + Subgroup();
  if (step * STEP_DEPTH >= packing.depth) return;
  const ulong row_bytes = (ulong)(packing.depth / packing.block_weights) * packing.block_bytes;
  const uint pair = GroupY() * FRAGMENT_SIZE / 2 + LanePair();
  GLOBAL const uchar* even = source + (is_gated ? pair : 2 * pair) * row_bytes;
  const RowPair both = {2 * pair < rows ? even : 0,
                        2 * pair + 1 < rows ? even + (is_gated ? rows / 2 : 1) * row_bytes : 0};

  const uint step_bytes = packing.bits * 4 * SUBGROUP_SIZE + packing.scale_bytes * FRAGMENT_SIZE;
  GLOBAL uchar* tile = tiles + (ulong)GroupY() * packing.tile_bytes;
  GLOBAL uchar* to = tile + StepOffset(step, step_bytes, packing.run_bytes);
  const uint first = step * STEP_DEPTH + 4 * LaneQuad();
  for (uint done = 0, bits = LowBits(packing.bits); bits > 0;
       done += bits, bits = packing.bits - done) {
    for (uint word = 0; word < bits; ++word) {
      *(GLOBAL uint*)(to + WordOffset(Lane(), word, bits)) =
          bits > 8 ? FloatWord(packing, both, first, word)
                   : CodeWord(packing, both, first, word, bits, done);
    }
    to += bits * 4 * SUBGROUP_SIZE;
  }

  if (LaneQuad() > 1) return;
  GLOBAL const uchar* row = LaneQuad() ? both.odd : both.even;
  const uint place = 2 * LanePair() + LaneQuad();
  for (uint byte = 0; byte < packing.scale_bytes; ++byte) {
    to[place * packing.scale_bytes + byte] = row ? ScaleByteIn(packing, row, step, byte) : 0;
  }
  if (packing.run_bytes == 0 || step % RUN_STEPS != 0) return;
  ((GLOBAL uint*)(tile + RunOffset(step, step_bytes, packing.run_bytes)))[place] =
      row ? RunWordIn(packing.type, row + step / RUN_STEPS * packing.block_bytes) : 0;
}
