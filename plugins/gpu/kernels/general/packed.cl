// Sequences that lie one after another, with no padding.
#include "general/elements.cl"

typedef struct {
  uint first;
  uint length;
} Sequence;

// It is empty, and the fault is reported, unless `starts` rises strictly from 0 to `tokens` here.
FUNCTION Sequence SequenceAt(GLOBAL const int* starts, uint count, uint tokens, uint i,
                             GLOBAL Fault* fault) {
  const int first = starts[i];
  const int end = i < count ? starts[i + 1] : -1;
  const bool is_sound = (i == 0 ? first == 0 : first > 0) && end > first &&
                        (i + 1 == count ? (uint)end == tokens : (uint)end < tokens);
  if (!is_sound) Report(fault, i, tokens);
  const Sequence sequence = {is_sound ? (uint)first : 0, is_sound ? (uint)(end - first) : 0};
  return sequence;
}

KERNEL void PoolSequences(GLOBAL const float* x, GLOBAL const int* starts, GLOBAL float* y,
                          uint count, uint tokens, uint width, int how, GLOBAL Fault* fault) {
  if (ItemId() / width >= count) return;
  const Sequence sequence = SequenceAt(starts, count, tokens, ItemId() / width, fault);
  if (sequence.length == 0) return;
  x += sequence.first * width + ItemId() % width;
  float total = x[how == kLastRow ? (sequence.length - 1) * width : 0];
  for (uint i = 1; i < (how == kFirstRow || how == kLastRow ? 1 : sequence.length); ++i) {
    total = how == kLargestRow ? LARGER(total, x[i * width]) : total + x[i * width];
  }
  if (how == kMeanRow) total /= (float)sequence.length;
  y[ItemId()] = how == kSumOverRoot ? total / sqrt((float)sequence.length) : total;
}
