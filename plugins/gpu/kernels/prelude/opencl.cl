// The names that prelude.cl lists, in OpenCL C 1.2.
#pragma OPENCL FP_CONTRACT OFF

#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define RESTRICT restrict
#define LOCAL_ARRAY __local __attribute__((aligned(16)))
#define TABLE __constant
// On a processor, unrolling makes a build several times as long, and saves no registers.
#if defined(__x86_64__) || defined(__aarch64__)
#define UNROLL _Pragma("nounroll")
#else
#define UNROLL _Pragma("unroll")
#endif

#define LocalId() ((uint)get_local_id(0))
#define GroupX() ((uint)get_group_id(0))
#define GroupY() ((uint)get_group_id(1))
#define GroupZ() ((uint)get_group_id(2))
#define GroupsX() ((uint)get_num_groups(0))
#define GroupsY() ((uint)get_num_groups(1))
#define GroupsZ() ((uint)get_num_groups(2))
#define Barrier() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define AwaitInputs()
#define LetNextKernelStart()

FUNCTION uint AtomicAdd(GLOBAL uint* p, uint n) { return atomic_add(p, n); }
FUNCTION uint AtomicAddLocal(LOCAL uint* p, uint n) { return atomic_add(p, n); }
FUNCTION uint AtomicSwapIf(GLOBAL uint* p, uint old, uint n) { return atomic_cmpxchg(p, old, n); }

FUNCTION float2 Float2(float x, float y) { return (float2)(x, y); }
FUNCTION float4 Float4(float x, float y, float z, float w) { return (float4)(x, y, z, w); }
FUNCTION uint2 Uint2(uint x, uint y) { return (uint2)(x, y); }
FUNCTION uint4 Uint4(uint x, uint y, uint z, uint w) { return (uint4)(x, y, z, w); }

FUNCTION float HalfToFloat(uint bits) {
  const ushort low = (ushort)bits;
  return vload_half(0, (const half*)&low);
}
FUNCTION ushort FloatToHalf(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (half*)&bits);
  return bits;
}

FUNCTION int Dot4(uint a, uint b, int sum) {
  const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
  return sum + products.x + products.y + products.z + products.w;
}

// Halves are joined as a warp's butterfly joins them: lanes 16 apart first.
#define DEFINE_SUBGROUP_REDUCTION(Name, Join)                                            \
  FUNCTION float Name(float x, LOCAL float* scratch) {                                   \
    scratch[LocalId()] = x;                                                              \
    barrier(CLK_LOCAL_MEM_FENCE);                                                        \
    LOCAL const float4* p = (LOCAL const float4*)scratch + LocalId() / SUBGROUP_SIZE * 8; \
    const float4 four = Join(Join(Join(p[0], p[4]), Join(p[2], p[6])),                   \
                             Join(Join(p[1], p[5]), Join(p[3], p[7])));                  \
    x = Join(Join(four.x, four.z), Join(four.y, four.w));                                \
    barrier(CLK_LOCAL_MEM_FENCE);                                                        \
    return x;                                                                            \
  }
#define PLUS(a, b) ((a) + (b))
DEFINE_SUBGROUP_REDUCTION(SubgroupSum, PLUS)
DEFINE_SUBGROUP_REDUCTION(SubgroupMax, fmax)

FUNCTION float SubgroupShuffle(float x, uint lane, LOCAL float* scratch) {
  scratch[LocalId()] = x;
  barrier(CLK_LOCAL_MEM_FENCE);
  x = scratch[LocalId() / SUBGROUP_SIZE * SUBGROUP_SIZE + lane];
  barrier(CLK_LOCAL_MEM_FENCE);
  return x;
}
