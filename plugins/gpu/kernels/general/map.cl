// The element-wise operators. The operation is an argument, so that few programs serve them all.
#include "general/curves.cl"
#include "general/elements.cl"

FUNCTION float HardSigmoid(float x, float alpha, float beta) {
  const float y = Relu(fma(x, alpha, beta));
  return y > 1 ? 1 : y;
}

FUNCTION float Softplus(float x) { return Relu(x) + log1p(exp(-fabs(x))); }

FUNCTION float CommonFunction(int code, float a, float b, float c) {
  switch (code) {
    case kAdd: return a + b;
    case kSub: return a - b;
    case kMul: return a * b;
    case kDiv: return a / b;
    case kMax: return LARGER(a, b);
    case kMin: return SMALLER(a, b);
    case kClip: a = LARGER(a, b); return SMALLER(a, c);
    case kNeg: return -a;
    case kAbs: return fabs(a);
    case kSqrt: return sqrt(a);
    case kSigmoid: return Sigmoid(a);
    case kTanh: return tanh(a);
    case kLeakyRelu: return a < 0 ? a * b : a;
    case kHardSwish: return a * HardSigmoid(a, 1.0f / 6, 0.5f);
    case kSwish: return a * Sigmoid(a * b);
    case kGatedSilu: return a * Sigmoid(a) * b;
    case kGelu: return Gelu(a + b);
    case kGeluTanh: return GeluTanh(a + b);
    default: return a;
  }
}

FUNCTION float FloatFunction(int code, float a, float b, float c) {
  switch (code) {
    case kEqual: return a == b;
    case kGreater: return a > b;
    case kGreaterOrEqual: return a >= b;
    case kLess: return a < b;
    case kLessOrEqual: return a <= b;
    case kSign: return a > 0 ? 1 : a < 0 ? -1 : a;
    case kFmod: return fmod(a, b);
    case kPow: return b == 2 ? a * a : b == 3 ? a * a * a : pow(a, b);
    case kExp: return exp(a);
    case kLog: return log(a);
    case kErf: return erf(a);
    case kReciprocal: return 1 / a;
    case kFloor: return floor(a);
    case kCeil: return ceil(a);
    case kRound: return rint(a);
    case kSin: return sin(a);
    case kCos: return cos(a);
    case kTan: return tan(a);
    case kAsin: return asin(a);
    case kAcos: return acos(a);
    case kAtan: return atan(a);
    case kSinh: return sinh(a);
    case kCosh: return cosh(a);
    case kAsinh: return asinh(a);
    case kAcosh: return acosh(a);
    case kAtanh: return atanh(a);
    case kIsNaN: return a != a;
    case kIsEither: return a == b || a == c;
    case kHardSigmoid: return HardSigmoid(a, b, c);
    case kSoftplus: return Softplus(a);
    case kSoftsign: return a / (1 + fabs(a));
    case kMish: return a * tanh(Softplus(a));
    case kThresholdedRelu: return a > b ? a : 0;
    case kCelu: return a < 0 ? b * expm1(a / b) : a;
    case kSelu: return c * (a < 0 ? b * expm1(a) : a);
    case kShrink: return a < -b ? a + c : a > b ? a - c : 0;
    default: return CommonFunction(code, a, b, c);
  }
}

// Overflow wraps around.
FUNCTION long Negated(long x) { return (long)(0 - (ulong)x); }

FUNCTION long Divided(int code, long a, long b, GLOBAL Fault* fault) {
  if (b == 0) Report(fault, 0, 0);
  if (b == 0 || b == -1) return code == kDiv ? Negated(a) : 0;
  if (code == kDiv) return a / b;
  const long rest = a % b;
  return code == kMod && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

FUNCTION long WholeFunction(int code, long a, long b, long c, GLOBAL Fault* fault) {
  switch (code) {
    case kAdd: return (long)((ulong)a + (ulong)b);
    case kSub: return (long)((ulong)a - (ulong)b);
    case kMul: return (long)((ulong)a * (ulong)b);
    case kDiv:
    case kFmod:
    case kMod: return Divided(code, a, b, fault);
    case kMax: return max(a, b);
    case kMin: return min(a, b);
    case kClip: return min(max(a, b), c);
    case kNeg: return Negated(a);
    case kAbs: return max(a, Negated(a));
    case kEqual: return a == b;
    case kGreater: return a > b;
    case kGreaterOrEqual: return a >= b;
    case kLess: return a < b;
    case kLessOrEqual: return a <= b;
    case kSign: return (a > 0) - (a < 0);
    case kAnd: return a & b;
    case kOr: return a | b;
    case kXor: return a ^ b;
    case kNot: return !a;
    case kComplement: return ~a;
    case kShiftLeft: return (ulong)b < 64 ? (long)((ulong)a << b) : 0;
    case kShiftRight: return (ulong)b < 64 ? (long)((ulong)a >> b) : 0;
    case kWhere: return a ? b : c;
    default: return a;
  }
}

// The nearest end of the type's range for a number beyond it, and 0 for NaN.
FUNCTION long ToWhole(float x, int type) {
  if (type == kBool) return x != 0;
  if (x != x) return 0;
  const long whole = x >= 0x1p63f ? LONG_MAX : x <= -0x1p63f ? LONG_MIN : (long)x;
  switch (type) {
    case kUint8: return clamp(whole, 0L, 0xffL);
    case kInt8: return clamp(whole, -0x80L, 0x7fL);
    case kUint16: return clamp(whole, 0L, 0xffffL);
    case kInt16: return clamp(whole, -0x8000L, 0x7fffL);
    case kUint32: return clamp(whole, 0L, 0xffffffffL);
    case kInt32: return clamp(whole, -0x80000000L, 0x7fffffffL);
    default: return whole;
  }
}

// On its way to bfloat16, a number is rounded to odd, so that it is as if it were rounded once.
FUNCTION float FromWhole(long whole, int result_type) {
  const float x = (float)whole;
  const long rounded = ToWhole(x, kInt64);
  if (result_type != kBfloat16 || rounded == whole) return x;
  const bool has_grown = whole > 0 ? rounded > whole : rounded < whole;
  return as_float((as_uint(x) - has_grown) | 1);
}

FUNCTION float LoadAsFloat(GLOBAL const void* p, int type, uint i, int result_type) {
  return IsFloatType(type) ? LoadFloat(p, type, i) : FromWhole(LoadWhole(p, type, i), result_type);
}

// The common functions of operands that all have TYPE, with PER_ITEM loads of each in flight.
KERNEL void MapAlike(GLOBAL const void* a, GLOBAL const void* b, GLOBAL const void* c,
                     GLOBAL void* y, Walk walk, Operation op) {
  const uint first = GroupX() * GROUP_SIZE * PER_ITEM + LocalId();
  float operands[PER_ITEM][3];
  UNROLL for (int i = 0; i < PER_ITEM; ++i) {
    if (first + i * GROUP_SIZE >= walk.count) continue;
    const Offsets at = Locate(&walk, first + i * GROUP_SIZE);
    operands[i][0] = LoadFloat(a, TYPE, at.of[0]);
    operands[i][1] = b ? LoadFloat(b, TYPE, at.of[1]) : op.numbers[0];
    operands[i][2] = c ? LoadFloat(c, TYPE, at.of[2]) : op.numbers[1];
  }
  UNROLL for (int i = 0; i < PER_ITEM; ++i) {
    if (first + i * GROUP_SIZE >= walk.count) continue;
    StoreFloat(y, RESULT_TYPE, first + i * GROUP_SIZE,
               CommonFunction(op.code, operands[i][0], operands[i][1], operands[i][2]));
  }
}

// Any function in float32, from any types and to any.
KERNEL void MapFloats(GLOBAL const void* a, GLOBAL const void* b, GLOBAL const void* c,
                      GLOBAL void* y, Walk walk, Operation op) {
  if (ItemId() >= walk.count) return;
  const Offsets at = Locate(&walk, ItemId());
  const float result =
      FloatFunction(op.code, LoadAsFloat(a, op.types[0], at.of[0], op.result_type),
                    b ? LoadAsFloat(b, op.types[1], at.of[1], kFloat32) : op.numbers[0],
                    c ? LoadFloat(c, op.types[2], at.of[2]) : op.numbers[1]);
  if (IsFloatType(op.result_type)) {
    StoreFloat(y, op.result_type, ItemId(), result);
  } else {
    StoreWhole(y, op.result_type, ItemId(), ToWhole(result, op.result_type));
  }
}

KERNEL void MapWholes(GLOBAL const void* a, GLOBAL const void* b, GLOBAL const void* c,
                      GLOBAL void* y, Walk walk, Operation op, GLOBAL Fault* fault) {
  if (ItemId() >= walk.count) return;
  const Offsets at = Locate(&walk, ItemId());
  const long second = b ? LoadWhole(b, op.types[1], at.of[1]) : ToWhole(op.numbers[0], kInt64);
  const long third = c ? LoadWhole(c, op.types[2], at.of[2]) : ToWhole(op.numbers[1], kInt64);
  StoreWhole(y, op.result_type, ItemId(),
             WholeFunction(op.code, LoadWhole(a, op.types[0], at.of[0]), second, third, fault));
}

// start + i * delta. For float32, these two are given as their bits.
KERNEL void Ramp(GLOBAL void* y, int type, uint count, long start, long delta) {
  const uint i = ItemId();
  if (i >= count) return;
  if (type == kFloat32) {
    StoreFloat(y, kFloat32, i, as_float((uint)start) + (float)i * as_float((uint)delta));
  } else {
    StoreWhole(y, type, i, (long)((ulong)start + i * (ulong)delta));
  }
}

// The walk is over the rows of the output, with the operands x, cos and sin.
KERNEL void Rotate(GLOBAL const void* x, GLOBAL const void* cosines, GLOBAL const void* sines,
                   GLOBAL void* y, Walk rows, Divisor size) {
  uint row = ItemId();
  const uint column = DivideOff(&row, size);
  if (row >= rows.count) return;
  const Offsets at = Locate(&rows, row);
  const uint pairs = size.size / 2;
  const float partner =
      LoadFloat(x, TYPE, at.of[0] + (column < pairs ? column + pairs : column - pairs));
  const float turned =
      (column < pairs ? -partner : partner) * LoadFloat(sines, TYPE, at.of[2] + column);
  StoreFloat(y, TYPE, ItemId(),
             fma(LoadFloat(x, TYPE, at.of[0] + column), LoadFloat(cosines, TYPE, at.of[1] + column),
                 turned));
}
