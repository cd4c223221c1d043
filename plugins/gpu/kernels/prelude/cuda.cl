// The names that prelude.cl lists, and those of OpenCL C that kernels use, in CUDA C++.
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#define KERNEL extern "C" __global__ __launch_bounds__(GROUP_SIZE, MIN_GROUPS_PER_UNIT)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define RESTRICT __restrict__
#define LOCAL_ARRAY __shared__ __align__(16)
#define TABLE static __device__ const
#define UNROLL _Pragma("unroll")

extern __shared__ __align__(128) uchar dynamic_local[];
#define DYNAMIC_LOCAL dynamic_local

#define LocalId() (threadIdx.x)
#define GroupX() (blockIdx.x)
#define GroupY() (blockIdx.y)
#define GroupZ() (blockIdx.z)
#define GroupsX() (gridDim.x)
#define GroupsY() (gridDim.y)
#define GroupsZ() (gridDim.z)
#define Barrier() __syncthreads()

#if CUDA >= 90
#define AwaitInputs() asm volatile("griddepcontrol.wait;" ::: "memory")
#define LetNextKernelStart() asm volatile("griddepcontrol.launch_dependents;")
#else
#define AwaitInputs()
#define LetNextKernelStart()
#endif

#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#define FLT_MAX 3.402823466e+38f
#define FLT_MIN 1.175494351e-38f
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffffu
#define LONG_MAX 9223372036854775807L
#define LONG_MIN (-LONG_MAX - 1)

FUNCTION float as_float(uint x) { return __uint_as_float(x); }
FUNCTION float as_float(int x) { return __int_as_float(x); }
FUNCTION uint as_uint(float x) { return __float_as_uint(x); }
FUNCTION uint as_uint(int x) { return (uint)x; }
FUNCTION int as_int(float x) { return __float_as_int(x); }
FUNCTION int as_int(uint x) { return (int)x; }
FUNCTION uint popcount(uint x) { return __popc(x); }
FUNCTION uint mul_hi(uint a, uint b) { return __umulhi(a, b); }
template <typename Number>
FUNCTION Number clamp(Number x, Number low, Number high) {
  return min(max(x, low), high);
}

FUNCTION uint AtomicAdd(uint* p, uint n) { return atomicAdd(p, n); }
FUNCTION uint AtomicAddLocal(uint* p, uint n) { return atomicAdd(p, n); }
FUNCTION uint AtomicSwapIf(uint* p, uint old, uint n) { return atomicCAS(p, old, n); }

#define Float2 make_float2
#define Float4 make_float4
#define Uint2 make_uint2
#define Uint4 make_uint4

#define DEFINE_FLOAT4_OPERATOR(op)                                                     \
  FUNCTION float4 operator op(float4 a, float4 b) {                                    \
    return Float4(a.x op b.x, a.y op b.y, a.z op b.z, a.w op b.w);                     \
  }                                                                                    \
  FUNCTION float4 operator op(float4 a, float b) { return a op Float4(b, b, b, b); }   \
  FUNCTION float4 operator op(float a, float4 b) { return Float4(a, a, a, a) op b; }   \
  FUNCTION void operator op##=(float4& a, float4 b) { a = a op b; }                    \
  FUNCTION void operator op##=(float4& a, float b) { a = a op b; }
DEFINE_FLOAT4_OPERATOR(+)
DEFINE_FLOAT4_OPERATOR(-)
DEFINE_FLOAT4_OPERATOR(*)
DEFINE_FLOAT4_OPERATOR(/)

FUNCTION float4 fma(float4 a, float4 b, float4 c) {
  return Float4(fmaf(a.x, b.x, c.x), fmaf(a.y, b.y, c.y), fmaf(a.z, b.z, c.z), fmaf(a.w, b.w, c.w));
}

FUNCTION float HalfToFloat(uint bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"((ushort)bits));
  return x;
}
FUNCTION ushort FloatToHalf(float x) {
  ushort bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

FUNCTION int Dot4(uint a, uint b, int sum) {
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}

FUNCTION float SubgroupSum(float x, float*) {
  UNROLL for (int apart = 16; apart > 0; apart /= 2) x += __shfl_xor_sync(~0u, x, apart);
  return x;
}
FUNCTION float SubgroupMax(float x, float*) {
  UNROLL for (int apart = 16; apart > 0; apart /= 2) x = fmaxf(x, __shfl_xor_sync(~0u, x, apart));
  return x;
}
FUNCTION float SubgroupShuffle(float x, uint lane, float*) { return __shfl_sync(~0u, x, lane); }
