// The innermost product of the decoder's kernels: a fragment of 16 rows by 16 of depth, times a set
// of tokens. This file alone knows whether tensor cores do it.
//
// Four neighbouring lanes hold one pair of rows, and each lane one quad of their depth. A lane's
// sums are a float4: the even row times two tokens, then the odd row times the same two. Tensor
// cores add up the four lanes' quads. Without them, a sum stays in SHARES parts until it is
// collected.
#define FRAGMENT_SIZE 16

FUNCTION uint LanePair() { return Lane() / 4; }
FUNCTION uint LaneQuad() { return Lane() % 4; }
FUNCTION float4 Splat(float x) { return Float4(x, x, x, x); }

FUNCTION float4 HalvesToFloats(uint first, uint second) {
  return Float4(HalfToFloat(first), HalfToFloat(first >> 16), HalfToFloat(second),
                HalfToFloat(second >> 16));
}
FUNCTION float4 BfloatsToFloats(uint first, uint second) {
  return Float4(as_float(first << 16), as_float(first & 0xffff0000), as_float(second << 16),
                as_float(second & 0xffff0000));
}

#if CUDA
#define SET_TOKENS 8
#define SHARES 1

// A float enters the tensor cores as two bfloat16: its rounding, and the rounding of what is left.
typedef struct {
  uint4 high;
  uint4 low;
  bool is_exact;  // There is no low term. The compiler always knows.
} Fragment;
typedef float4 Operand;

FUNCTION uint PackBfloats(float first, float second) {
  uint both;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(second), "f"(first));
  return both;
}

// A quad of one token's depth, as it waits in local memory.
FUNCTION float4 Staged(float4 x) {
  const uint first = PackBfloats(x.x, x.y);
  const uint second = PackBfloats(x.z, x.w);
  const float4 rest = x - BfloatsToFloats(first, second);
  return Float4(as_float(first), as_float(second), as_float(PackBfloats(rest.x, rest.y)),
                as_float(PackBfloats(rest.z, rest.w)));
}

FUNCTION Fragment FragmentOf(float4 even, float4 odd) {
  const float4 a = Staged(even);
  const float4 b = Staged(odd);
  return {Uint4(as_uint(a.x), as_uint(b.x), as_uint(a.y), as_uint(b.y)),
          Uint4(as_uint(a.z), as_uint(b.z), as_uint(a.w), as_uint(b.w)), false};
}
FUNCTION Fragment ExactFragment(uint4 bfloats) { return {bfloats, bfloats, true}; }
FUNCTION Fragment FragmentOfOnes() {
  return ExactFragment(Uint4(0x3f803f80, 0x3f803f80, 0x3f803f80, 0x3f803f80));
}

// `staged` points to the fragment's depth in the first of `tokens` rows, `pitch` quads apart.
FUNCTION Operand OperandOf(const float4* staged, uint pitch, uint tokens, uint set) {
  return staged[(set * SET_TOKENS + LanePair()) % tokens * pitch + LaneQuad()];
}

FUNCTION float4 Mma(uint4 a, float b0, float b1, float4 c) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(as_uint(b0)), "r"(as_uint(b1)));
  return c;
}

FUNCTION float4 Multiply(Fragment a, Operand b, float4 sums) {
  if (!a.is_exact) sums = Mma(a.low, b.x, b.y, sums);
  return Mma(a.high, b.x, b.y, Mma(a.high, b.z, b.w, sums));
}

FUNCTION uint FirstTokenOfLane(uint set) { return set * SET_TOKENS + 2 * LaneQuad(); }
FUNCTION uint ShareOfLane() { return 0; }

#else
#define SET_TOKENS 2
#define SHARES 4

typedef struct {
  float4 even;
  float4 odd;
} Fragment;
typedef struct {
  float4 first;
  float4 second;
} Operand;

FUNCTION float4 Staged(float4 x) { return x; }

FUNCTION Fragment FragmentOf(float4 even, float4 odd) {
  const Fragment fragment = {even, odd};
  return fragment;
}
FUNCTION Fragment FragmentOfOnes() { return FragmentOf(Splat(1), Splat(1)); }

FUNCTION Operand OperandOf(LOCAL const float4* staged, uint pitch, uint tokens, uint set) {
  const Operand operand = {staged[2 * set % tokens * pitch + LaneQuad()],
                           staged[(2 * set + 1) % tokens * pitch + LaneQuad()]};
  return operand;
}

FUNCTION float4 Multiply(Fragment a, Operand b, float4 sums) {
#define ADD_ELEMENT(i)                                     \
  sums = fma(Float4(a.even.i, a.even.i, a.odd.i, a.odd.i), \
             Float4(b.first.i, b.second.i, b.first.i, b.second.i), sums)
  ADD_ELEMENT(x);
  ADD_ELEMENT(y);
  ADD_ELEMENT(z);
  ADD_ELEMENT(w);
  return sums;
}

FUNCTION uint FirstTokenOfLane(uint set) { return set * SET_TOKENS; }
FUNCTION uint ShareOfLane() { return LaneQuad(); }
#endif

// Writes a lane's sums to `to`, which points to the fragment's first row in [tokens, pitch].
FUNCTION void Deposit(float4 sums, uint set, LOCAL float* to, uint pitch, uint tokens) {
  const uint token = FirstTokenOfLane(set);
  to += token * pitch + 2 * LanePair();
  if (token < tokens) *(LOCAL float2*)to = Float2(sums.x, sums.z);
  if (token + 1 < tokens) *(LOCAL float2*)(to + pitch) = Float2(sums.y, sums.w);
}
