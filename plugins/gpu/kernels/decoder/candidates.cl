// TopCandidates, in rounds. Each work-group keeps the best `count` of a chunk, until one is left.
//
// Candidates are compared as keys: the logit's rank in the high word, and the inverted id in the
// low. No two are equal, and 0 is none.

#define EACH 16
#define CHUNK (EACH * GROUP_SIZE)
#define MAX_COUNT 64

FUNCTION ulong KeyOf(float logit, uint id) {
  const uint bits = as_uint(logit != logit ? INFINITY : logit + 0.0f);  // -0 ties with 0.
  return (ulong)(bits >> 31 ? ~bits : bits | 0x80000000) << 32 | ~id;
}

FUNCTION uint KeysAbove(LOCAL const ulong* keys, uint count, ulong key) {
  uint above = 0;
#pragma unroll 8
  for (uint i = 0; i < count; ++i) above += keys[i] > key;
  return above;
}

// x counts the rows and y the chunks. The first round has no keys or sums to read, and the last has
// none to write. A row has `length` logits, and `key_count` keys from chunks of the round before.
KERNEL void KeepBest(GLOBAL const float* logits, GLOBAL const ulong* keys,
                     GLOBAL const float2* sums, GLOBAL ulong* kept_keys, GLOBAL float2* kept_sums,
                     GLOBAL int* ids, GLOBAL float* best, GLOBAL float* log_sums, uint length,
                     uint limit, uint key_count, uint count) {
  USE_SCRATCH;
  LOCAL_ARRAY ulong leaders[GROUP_SIZE];
  LOCAL_ARRAY ulong passed[EACH * MAX_COUNT];
  LOCAL_ARRAY ulong bar[1];
  LOCAL_ARRAY uint passed_count[1];
  logits += (ulong)GroupX() * length;
  ulong own[EACH];
  float2 parts[EACH];  // Each a largest logit, and the sum of exp(logit - that).
  UNROLL for (int i = 0; i < EACH; ++i) {
    const uint at = GroupY() * CHUNK + i * GROUP_SIZE + LocalId();
    if (keys) {
      own[i] = at < key_count ? keys[(ulong)GroupX() * key_count + at] : 0;
      parts[i] = at < key_count / count ? sums[(ulong)GroupX() * (key_count / count) + at]
                                        : Float2(-INFINITY, 0);
    } else {
      parts[i] = at < length ? Float2(logits[at], 1) : Float2(-INFINITY, 0);
      own[i] = at < limit ? KeyOf(parts[i].x, at) : 0;
    }
  }
  ulong leader = 0;
  float largest = -INFINITY;
  UNROLL for (int i = 0; i < EACH; ++i) {
    leader = own[i] > leader ? own[i] : leader;
    largest = fmax(largest, parts[i].x);
  }
  leaders[LocalId()] = leader;
  if (LocalId() == 0) bar[0] = passed_count[0] = 0;
  Barrier();
  largest = GroupMax(largest, scratch);
  float sum = 0;
  UNROLL for (int i = 0; i < EACH; ++i) {
    sum += parts[i].x == -INFINITY ? 0 * parts[i].y : parts[i].y * exp(parts[i].x - largest);
  }

  // Only the `count` work-items with the best leaders can hold any of the best keys.
  if (leader != 0 && KeysAbove(leaders, GROUP_SIZE, leader) == count - 1) bar[0] = leader;
  sum = GroupSum(sum, scratch);
  Barrier();
  UNROLL for (int i = 0; i < EACH; ++i) {
    if (own[i] != 0 && own[i] >= bar[0]) passed[AtomicAddLocal(passed_count, 1)] = own[i];
  }
  Barrier();

  const ulong chunk = (ulong)GroupX() * GroupsY() + GroupY();
  for (uint i = LocalId(); i < max(passed_count[0], count); i += GROUP_SIZE) {
    const ulong key = i < passed_count[0] ? passed[i] : 0;
    const uint place = key != 0 ? KeysAbove(passed, passed_count[0], key) : i;
    if (place >= count) continue;
    if (kept_keys) {
      kept_keys[chunk * count + place] = key;
    } else {
      ids[chunk * count + place] = ~(uint)key;
      best[chunk * count + place] = logits[~(uint)key];
    }
  }
  if (LocalId() != 0) return;
  if (kept_keys) {
    kept_sums[chunk] = Float2(largest, sum);
  } else {
    log_sums[chunk] = largest + log(sum);
  }
}
