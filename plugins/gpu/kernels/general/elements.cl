// Finds, loads and stores the elements of tensors. With a constant type, each is one access.
#include "general/arguments.cl"

// The numbers of gs_type.
enum {
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10,
  kUint32 = 12,
  kBfloat16 = 16
};

// No tensor has 2^31 elements.
FUNCTION uint ItemId() { return GroupX() * GROUP_SIZE + LocalId(); }
FUNCTION uint CountSteps(uint count, uint each) { return (count + each - 1) / each; }

// Returns the remainder, and leaves the quotient.
FUNCTION uint DivideOff(uint* number, Divisor by) {
  const uint quotient = (mul_hi(*number, by.magic) + *number) >> by.shift;
  const uint rest = *number - quotient * by.size;
  *number = quotient;
  return rest;
}

typedef struct {
  int of[3];
} Offsets;

FUNCTION Offsets Locate(const Walk* walk, uint place) {
  Offsets offsets = {{0, 0, 0}};
  for (uint axis = 0; axis < walk->outermost; ++axis) {
    const int index = DivideOff(&place, walk->axes[axis].size);
    UNROLL for (int i = 0; i < 3; ++i) offsets.of[i] += index * walk->axes[axis].strides[i];
  }
  UNROLL for (int i = 0; i < 3; ++i) offsets.of[i] +=
      place * walk->axes[walk->outermost].strides[i];
  return offsets;
}

FUNCTION bool IsFloatType(int type) {
  return type == kFloat32 || type == kFloat16 || type == kBfloat16;
}

FUNCTION float LoadFloat(GLOBAL const void* p, int type, uint i) {
  if (type == kFloat32) return ((GLOBAL const float*)p)[i];
  const ushort bits = ((GLOBAL const ushort*)p)[i];
  return type == kFloat16 ? HalfToFloat(bits) : BfloatToFloat(bits);
}

FUNCTION void StoreFloat(GLOBAL void* p, int type, uint i, float x) {
  if (type == kFloat32) {
    ((GLOBAL float*)p)[i] = x;
  } else {
    ((GLOBAL ushort*)p)[i] = type == kFloat16 ? FloatToHalf(x) : FloatToBfloat(x);
  }
}

FUNCTION long LoadWhole(GLOBAL const void* p, int type, uint i) {
  switch (type) {
    case kBool: return ((GLOBAL const uchar*)p)[i] != 0;
    case kUint8: return ((GLOBAL const uchar*)p)[i];
    case kInt8: return ((GLOBAL const signed char*)p)[i];
    case kUint16: return ((GLOBAL const ushort*)p)[i];
    case kInt16: return ((GLOBAL const short*)p)[i];
    case kUint32: return ((GLOBAL const uint*)p)[i];
    case kInt32: return ((GLOBAL const int*)p)[i];
    default: return ((GLOBAL const long*)p)[i];
  }
}

// It wraps around.
FUNCTION void StoreWhole(GLOBAL void* p, int type, uint i, long x) {
  switch (type) {
    case kBool: ((GLOBAL uchar*)p)[i] = x != 0; break;
    case kUint8:
    case kInt8: ((GLOBAL uchar*)p)[i] = (uchar)x; break;
    case kUint16:
    case kInt16: ((GLOBAL ushort*)p)[i] = (ushort)x; break;
    case kUint32:
    case kInt32: ((GLOBAL uint*)p)[i] = (uint)x; break;
    default: ((GLOBAL long*)p)[i] = x;
  }
}

// These pass on a NaN in either place.
#define LARGER(a, b) ((a) < (b) || (b) != (b) ? (b) : (a))
#define SMALLER(a, b) ((b) < (a) || (b) != (b) ? (b) : (a))
