// Reads of memory that is read once and in bulk, and should not push the rest out of the caches.

// Reads 1, 2 or 4 words of a weight, in one access.
FUNCTION void StreamWords(GLOBAL const uchar* from, int count, uint* to) {
#if CUDA
#define STREAM(shape, registers, ...)                                                    \
  asm volatile(                                                                          \
      "{.reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy;"           \
      "ld.global.nc.L1::no_allocate.L2::cache_hint" shape ".b32 " registers ", policy;}" \
      : __VA_ARGS__                                                                      \
      : "l"(from))
  if (count == 1) STREAM("", "%0, [%1]", "=r"(to[0]));
  if (count == 2) STREAM(".v2", "{%0, %1}, [%2]", "=r"(to[0]), "=r"(to[1]));
  if (count == 4) {
    STREAM(".v4", "{%0, %1, %2, %3}, [%4]", "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]));
  }
#else
  if (count == 1) to[0] = *(GLOBAL const uint*)from;
  if (count == 2) vstore2(LoadUint2(from), 0, to);
  if (count == 4) vstore4(LoadUint4(from), 0, to);
#endif
}

// Starts bringing bytes into the last cache. It pays only where kernels overlap. Both the address
// and the size are multiples of 16.
FUNCTION void Prefetch(GLOBAL const uchar* from, uint bytes) {
#if CUDA >= 90
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes));
#endif
}
