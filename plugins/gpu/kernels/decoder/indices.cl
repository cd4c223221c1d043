// An index from a request, which may have 32 or 64 bits. It bypasses the nearest cache, so a kernel
// may read it before AwaitInputs if the kernel before it is known to have awaited it.
FUNCTION long IndexAt(GLOBAL const int* indices, uint is_wide, ulong i) {
  return is_wide ? ((volatile GLOBAL const long*)indices)[i]
                 : ((volatile GLOBAL const int*)indices)[i];
}
