// Reads a lane's part of a step. A weight is scale * (code - ZERO) + offset, or a float.
//
// BITS, ZERO           of a code
// CODES, SCALES        which of the kinds below
// GROUP_FRAGMENTS      how many fragments share a scale: 1 or 2
// SCALE_BYTES          for each row of a step
// RUN_BYTES            of the scales of scales, or 0
#include "decoder/streaming.cl"
#include "decoder/tiling.cl"

#define CODES_FLOAT 0  // float32, or with 16 BITS, float16.
#define CODES_BFLOAT 1
#define CODES_PLAIN 2
#define CODES_SIGNED 3
#define CODES_UNEVEN 4  // IQ4's table.
#define CODES_FP4 5

#define SCALES_NONE 0
#define SCALES_HALF 1
#define SCALES_POWER 2
#define SCALES_BYTE 3  // Times the run's first half.
#define SCALES_HALF_AND_OFFSET 4
#define SCALES_BYTE_AND_OFFSET 5  // The offset is times minus the run's second half.
#define SCALES_NIBBLE_AND_OFFSET 6

#define HAS_OFFSETS (SCALES >= SCALES_HALF_AND_OFFSET)
#define STEP_BYTES (BITS * 4 * SUBGROUP_SIZE + SCALE_BYTES * FRAGMENT_SIZE)

typedef struct {
  uint codes[BITS];
  uint scales[4];  // Of the even row, then of the odd one.
  uint run[2];
} Step;

FUNCTION Step LoadStep(GLOBAL const uchar* tile, uint index, uint lane) {
  Step step = {{0}, {0}, {0}};
  GLOBAL const uchar* from = tile + StepOffset(index, STEP_BYTES, RUN_BYTES);
  const uint low = LowBits(BITS);
  UNROLL for (uint word = 0; word < low; word += 4) {
    StreamWords(from + WordOffset(lane, word, low), min(low, 4u), step.codes + word);
  }
  StreamWords(from + low * 4 * SUBGROUP_SIZE + WordOffset(lane, 0, BITS - low), BITS - low,
              step.codes + low);
  StreamWords(from + BITS * 4 * SUBGROUP_SIZE + lane / 4 * 2 * SCALE_BYTES, SCALE_BYTES / 2,
              step.scales);
  StreamWords(tile + RunOffset(index, STEP_BYTES, RUN_BYTES) + lane / 4 * 8, RUN_BYTES ? 2 : 0,
              step.run);
  return step;
}

FUNCTION uint ScaleBits(const Step* step, int odd, int byte) {
  const int at = odd * SCALE_BYTES + byte;
  return step->scales[at / 4] >> at % 4 * 8;
}

// The scale and the offset.
FUNCTION float2 ScaleOf(const Step* step, int odd, int group) {
  const float unit = HalfToFloat(step->run[odd]);
  const float offset_unit = -HalfToFloat(step->run[odd] >> 16);
  const uint byte = SCALES == SCALES_NONE ? 0 : ScaleBits(step, odd, group) & 255;
  switch (SCALES) {
    case SCALES_HALF: return Float2(HalfToFloat(ScaleBits(step, odd, 2 * group)), 0);
    case SCALES_POWER:  // Halved, since the table of codes is doubled.
      return Float2(as_float(byte < 2 ? 0x00200000u << byte : (byte - 1) << 23), 0);
    case SCALES_BYTE: return Float2(unit * (signed char)byte, 0);
    case SCALES_HALF_AND_OFFSET:
      return Float2(HalfToFloat(ScaleBits(step, odd, 4 * group)),
                    HalfToFloat(ScaleBits(step, odd, 4 * group + 2)));
    case SCALES_BYTE_AND_OFFSET:
      return Float2(unit * byte, offset_unit * (ScaleBits(step, odd, 2 + group) & 255));
    case SCALES_NIBBLE_AND_OFFSET: return Float2(unit * (byte & 15), offset_unit * (byte >> 4));
    default: return Float2(1, 0);
  }
}

// Replaces four codes of four bits, each in a byte, by the signed bytes that they stand for.
FUNCTION uint LookUp(uint codes) {
  const uint4 table = CODES == CODES_FP4 ? Uint4(0x03020100, 0x0c080604, 0xfdfeff00, 0xf4f8fafc)
                                         : Uint4(0xbfad9881, 0xf6eaddcf, 0x26190d01, 0x71594535);
#if CUDA
  const uint nibbles = __byte_perm(codes | codes >> 4, 0, 0x4420);
  return __byte_perm(__byte_perm(table.x, table.y, nibbles & 0x7777),
                     __byte_perm(table.z, table.w, nibbles & 0x7777),
                     0x3210 | (nibbles & 0x8888) >> 1);
#else
  return as_uint(shuffle(as_uchar16(table), as_uchar4(codes)));
#endif
}

FUNCTION uint ByteMask(int bits) { return ((1u << bits) - 1) * 0x01010101; }

FUNCTION uint FieldOf(const uint* plane, int bits, int field) {
  return plane[field * bits / 8] >> field * bits % 8;
}

// The four bytes are the quad's elements 0, 2, 1 and 3, so that one mask leaves two neighbours. Of
// each, only CODE_BITS count.
#define CODE_BITS (CODES == CODES_PLAIN ? BITS : 8)
FUNCTION uint QuadCodes(const Step* step, int fragment, int odd) {
  const int low = LowBits(BITS);
  const uint codes = FieldOf(step->codes, low, 2 * fragment + odd);
  if (CODES >= CODES_UNEVEN) return LookUp(codes & ByteMask(low));
  if (BITS == low) return codes;
  const uint high = FieldOf(step->codes + low, BITS - low, 2 * fragment + odd) << low;
  return (codes & ByteMask(low)) | (high & ~ByteMask(low));
}

// Before the scale.
FUNCTION float4 QuadOf(const Step* step, int fragment, int odd) {
#if BITS == 32
  const uint* words = step->codes + 8 * fragment + 4 * odd;
  return Float4(as_float(words[0]), as_float(words[1]), as_float(words[2]), as_float(words[3]));
#elif BITS == 16
  const uint* words = step->codes + 4 * fragment + odd;
  return CODES == CODES_BFLOAT ? BfloatsToFloats(words[0], words[2])
                               : HalvesToFloats(words[0], words[2]);
#else
  const uint codes = QuadCodes(step, fragment, odd) & ByteMask(CODE_BITS);
  return Float4((signed char)codes, (signed char)(codes >> 16), (signed char)(codes >> 8),
                (signed char)(codes >> 24)) -
         (float)ZERO;
#endif
}

#if CUDA
// Bytes 0 and 2, exactly. The bfloat16 from 128 on count in ones, so a code can be their fraction.
FUNCTION uint CodesToBfloats(uint codes) {
  const uint base = 0xc300c300 | (CODES == CODES_PLAIN ? ZERO * 0x10001 : codes & 0x00800080);
  const uint mask = ByteMask(min(CODE_BITS, 7)) & 0x00ff00ff;
  uint both;  // The compiler would spend two instructions on the `and` and the `or`.
  asm("lop3.b32 %0, %1, %2, %3, 0xea;" : "=r"(both) : "r"(codes), "r"(mask), "r"(0x43004300));
  asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(both) : "r"(both), "r"(0x3f803f80), "r"(base));
  return both;
}
#endif

FUNCTION Fragment FragmentAt(const Step* step, int fragment) {
#if CUDA && CODES == CODES_BFLOAT
  const uint* words = step->codes + 4 * fragment;
  return ExactFragment(Uint4(words[0], words[1], words[2], words[3]));
#elif CUDA && CODES != CODES_FLOAT
  const uint even = QuadCodes(step, fragment, 0);
  const uint odd = QuadCodes(step, fragment, 1);
  return ExactFragment(Uint4(CodesToBfloats(even), CodesToBfloats(odd), CodesToBfloats(even >> 8),
                             CodesToBfloats(odd >> 8)));
#else
  return FragmentOf(QuadOf(step, fragment, 0), QuadOf(step, fragment, 1));
#endif
}
