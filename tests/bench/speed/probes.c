/* Loops that do nothing but multiply, or nothing but read, as fast as one core can. */
#include <stddef.h>
#include <stdint.h>

#if defined(__AVX512F__)
enum { kVectorBytes = 64 };
#elif defined(__AVX__)
enum { kVectorBytes = 32 };
#else
enum { kVectorBytes = 16 };
#endif
enum { kSums = 12, kLineBytes = 64, kPageBytes = 4096, kPages = 16 };

typedef float floats __attribute__((vector_size(kVectorBytes)));

static volatile float sink;

/* Returns the number of floating-point operations done. */
double multiply(size_t rounds) {
  const floats factor = (floats){0} + sink;
  floats sums[kSums];
  for (int i = 0; i < kSums; ++i) sums[i] = factor + (float)i;
  for (size_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (int i = 0; i < kSums; ++i) sums[i] = sums[i] * factor + factor;
  }
  for (int i = 0; i < kSums; ++i) sink = sums[i][0];
  return 2.0 * kSums * kVectorBytes / sizeof(float) * (double)rounds;
}

/* Touches each cache line, on several pages side by side: no other order that we know is faster.
 * Returns the number of bytes read. */
double read_lines(const uint8_t* data, size_t bytes) {
  const size_t group = (size_t)kPages * kPageBytes;
  size_t done = 0;
  unsigned sum = 0;
  for (; done + 2 * group <= bytes; done += group) {
    for (size_t line = 0; line < group / kLineBytes; ++line) {
      const size_t ahead = line % kPages * kPageBytes + line / kPages * kLineBytes;
      __builtin_prefetch(data + done + group + ahead);
      sum += data[done + line * kLineBytes];
    }
  }
  sink = (float)(sum % 2);
  return (double)done;
}
