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
enum { kSums = 12, kLineBytes = 64, kPageBytes = 4096, kPages = 16, kStreams = 6 };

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

/* These two touch each cache line, and return the number of bytes read. Processors differ in which
 * is faster: several distant streams that they follow by themselves, or prefetches on many pages.
 */
double read_streams(const uint8_t* data, size_t bytes) {
  const size_t stream_bytes = (bytes / kStreams / kLineBytes - 1) * kLineBytes;
  unsigned sum = 0;
  for (size_t at = 0; at < stream_bytes; at += kLineBytes) {
    for (size_t stream = 0; stream < kStreams; ++stream) sum += data[stream * stream_bytes + at];
  }
  sink = (float)(sum % 2);
  return (double)(stream_bytes * kStreams);
}

double read_pages(const uint8_t* data, size_t bytes) {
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
