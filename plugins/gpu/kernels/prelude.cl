// The language of the kernels: what OpenCL C 1.2 and CUDA C++ share, and these names for the rest.
// Every program starts with this file.
//
//   KERNEL void Scale(GLOBAL const float* x, GLOBAL float* y, uint count, float factor) {
//     if (GlobalId() < count) y[GlobalId()] = x[GlobalId()] * factor;
//   }
//
// The host reads a kernel's head, to check its arguments and to give OpenCL's pointers their
// offsets. So KERNEL and the closing brace each start a line, and the parameters have no macro that
// hides a comma, no comment and no #if. Scalars are int, uint, long, ulong, float or structs.
//
// GROUP_SIZE is the size of the work-group. CUDA is 0 under OpenCL, and otherwise the compute
// capability, such as 90. A product is fused with a sum only by fma().

#define SUBGROUP_SIZE 32
#define SUBGROUPS (GROUP_SIZE / SUBGROUP_SIZE)

#if CUDA
#include "prelude/cuda.cl"
#else
#include "prelude/opencl.cl"
#endif

// Both of those define:
//
//   FUNCTION             before a helper
//   GLOBAL, LOCAL        before the type that a pointer points to
//   RESTRICT             after the star, and only for weights; see AwaitInputs
//   LOCAL_ARRAY          before an array, in a kernel's outermost block; aligned to 16 bytes
//   TABLE                before a constant array, outside any function
//   UNROLL               before a loop
//   LocalId(), GroupX(), GroupY(), GroupZ(), GroupsX(), GroupsY(), GroupsZ()
//   Barrier()            orders the work-group's local and global memory
//   AtomicAdd(p, n), AtomicAddLocal(p, n), AtomicSwapIf(p, old, n)      on uint; give the old value
//   Float2(x, y), Float4(x, y, z, w), Uint2(x, y), Uint4(x, y, z, w)    float4 has + - * / and fma
//   as_float, as_int, as_uint, clamp, popcount, mul_hi, INFINITY, NAN, FLT_MAX, INT_MAX and so on
//   HalfToFloat(bits), FloatToHalf(x)
//   Dot4(a, b, sum)      sum plus the dot product of four signed bytes with four signed bytes
//
//   SubgroupSum(x, scratch), SubgroupMax(x, scratch)                    each lane gets the result
//   SubgroupShuffle(x, lane, scratch)                                   that lane's x
// These are warp operations on CUDA. Elsewhere they hold barriers, so the WHOLE WORK-GROUP must
// reach each call. Both add in the same order. A kernel that uses them starts with USE_SCRATCH, and
// passes `Scratch scratch` to its helpers.
//
//   AwaitInputs(), LetNextKernelStart()
// From compute capability 9.0 on, a kernel may start while the one before it still runs. Every
// kernel begins with these two calls, unless its own body names AwaitInputs. It may then read
// weights before that call, which all its work-items must reach, and must touch nothing else.
//
// Only CUDA has DYNAMIC_LOCAL, which is a uchar pointer, and asm(). There are no headers.

#define USE_SCRATCH LOCAL_ARRAY float scratch[GROUP_SIZE]
typedef LOCAL float* Scratch;

FUNCTION ulong GlobalId() { return (ulong)GroupX() * GROUP_SIZE + LocalId(); }
FUNCTION uint Lane() { return LocalId() % SUBGROUP_SIZE; }
FUNCTION uint Subgroup() { return LocalId() / SUBGROUP_SIZE; }

FUNCTION int SubgroupShuffleInt(int x, uint lane, Scratch scratch) {
  return as_int(SubgroupShuffle(as_float(x), lane, scratch));
}

// Over the work-group, whose size is a multiple of SUBGROUP_SIZE. Each work-item gets the result.
#define DEFINE_GROUP_REDUCTION(Name, OverSubgroup, Join)                     \
  FUNCTION float Name(float x, Scratch scratch) {                            \
    x = OverSubgroup(x, scratch);                                            \
    if (Lane() == 0) scratch[Subgroup()] = x;                                \
    Barrier();                                                               \
    x = scratch[0];                                                          \
    for (int i = 1; i < SUBGROUPS; ++i) x = Join(x, scratch[i]);             \
    Barrier();                                                               \
    return x;                                                                \
  }
#define PLUS(a, b) ((a) + (b))
DEFINE_GROUP_REDUCTION(GroupSum, SubgroupSum, PLUS)
DEFINE_GROUP_REDUCTION(GroupMax, SubgroupMax, fmax)

// Floats of 16 bits lie in memory as ushort.
FUNCTION float BfloatToFloat(uint bits) { return as_float(bits << 16); }
FUNCTION ushort FloatToBfloat(float x) {
  const uint bits = as_uint(x);
  return (ushort)(x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

// One access each. The address is a multiple of the vector's size.
FUNCTION float4 LoadFloat4(GLOBAL const void* p) { return *(GLOBAL const float4*)p; }
FUNCTION uint2 LoadUint2(GLOBAL const void* p) { return *(GLOBAL const uint2*)p; }
FUNCTION uint4 LoadUint4(GLOBAL const void* p) { return *(GLOBAL const uint4*)p; }
FUNCTION void StoreFloat4(GLOBAL void* p, float4 x) { *(GLOBAL float4*)p = x; }

// The other end of FaultSlot. The first report counts.
typedef struct {
  uint is_set;
  uint unused;
  long value;
  long limit;
} Fault;

FUNCTION void Report(GLOBAL Fault* fault, long value, long limit) {
  if (AtomicSwapIf(&fault->is_set, 0, 1) != 0) return;
  fault->value = value;
  fault->limit = limit;
}
