// A mixture of experts, but for its two products: the choice, the batches and the weighted sum.
//
// A choice is numbered token * k + its place, best first. A batch is product.cl's: a slot, an
// expert and some choices.

#define MAX_EXPERTS 1024
#define MAX_GROUPS 64
#define BATCH_HEAD 2

typedef struct {
  uint experts;
  uint k;
  uint is_sigmoid;
  uint normalizes;
  uint tie_mask;  // Of equals, the one whose index is lower after an exclusive or with this wins.
  uint groups;
  uint kept_groups;
  float scale;
  float least_sum;
} Router;

FUNCTION float Ranked(float x) { return x != x ? INFINITY : x; }
FUNCTION float SigmoidOf(float x) { return 1 / (1 + exp(-x)); }

// How many come before it. The ranks are padded to a multiple of 4 with NaN, which never does.
FUNCTION uint PlaceAmong(LOCAL const float* ranks, uint count, uint own, uint tie_mask) {
  const float rank = ranks[own];
  uint place = 0;
#pragma unroll 8
  for (uint i = 0; i < count; i += 4) {
    const float4 four = *(LOCAL const float4*)(ranks + i);
#define BEATS(other, index) (((index) ^ tie_mask) < (own ^ tie_mask) ? other >= rank : other > rank)
    place += BEATS(four.x, i) + BEATS(four.y, i + 1) + BEATS(four.z, i + 2) + BEATS(four.w, i + 3);
  }
  return place;
}

FUNCTION float SumOfTwoBest(LOCAL const float* ranks, uint count) {
  float best = -INFINITY;
  float second = -INFINITY;
  for (uint i = 0; i < count; ++i) {
    second = fmax(second, fmin(best, ranks[i]));
    best = fmax(best, ranks[i]);
  }
  return best + second;
}

// A work-group routes one token, and gives each choice a batch of its own and a weight.
KERNEL void Route(GLOBAL const float* logits, GLOBAL const float* choice_bias,
                  GLOBAL const int* slots, GLOBAL int* batches, GLOBAL float* weights,
                  GLOBAL uint* counts, Router router) {
  USE_SCRATCH;
  LOCAL_ARRAY float ranks[MAX_EXPERTS];
  LOCAL_ARRAY float group_ranks[MAX_GROUPS];
  LOCAL_ARRAY uint chosen[GROUP_SIZE];
  LetNextKernelStart();
  AwaitInputs();
  const uint own = LocalId();
  logits += (ulong)GroupX() * router.experts;
  for (uint expert = own; expert < router.experts; expert += GROUP_SIZE) {
    const float logit = logits[expert];
    ranks[expert] = Ranked(
        router.is_sigmoid ? SigmoidOf(logit) + (choice_bias ? choice_bias[expert] : 0) : logit);
  }
  if (own < (-router.experts & 3)) ranks[router.experts + own] = NAN;
  Barrier();

  const uint members = router.experts / router.groups;
  const bool drops_groups = router.kept_groups < router.groups;
  if (drops_groups && own < MAX_GROUPS) {
    group_ranks[own] =
        own < router.groups ? Ranked(SumOfTwoBest(ranks + own * members, members)) : NAN;
  }
  Barrier();
  for (uint expert = own; drops_groups && expert < router.experts; expert += GROUP_SIZE) {
    if (PlaceAmong(group_ranks, router.groups, expert / members, router.tie_mask) >=
        router.kept_groups) {
      ranks[expert] = NAN;
    }
  }
  Barrier();
  for (uint expert = own; expert < router.experts; expert += GROUP_SIZE) {
    const uint place = PlaceAmong(ranks, router.experts, expert, router.tie_mask);
    if (place < router.k && !isnan(ranks[expert])) chosen[place] = expert;
  }
  Barrier();

  const uint expert = chosen[min(own, router.k - 1)];
  const float largest = ranks[chosen[0]];
  const float score = router.is_sigmoid ? SigmoidOf(logits[expert]) : exp(ranks[expert] - largest);
  float sum = router.normalizes && own < router.k ? score : 0;
  for (uint i = own; !router.normalizes && i < router.experts; i += GROUP_SIZE) {
    sum += exp(ranks[i] - largest);
  }
  sum = GroupSum(sum, scratch);
  if (router.is_sigmoid) sum = router.normalizes ? sum + router.least_sum : 1;
  if (own >= router.k) return;
  const uint choice = GroupX() * router.k + own;
  batches += (ulong)choice * (BATCH_HEAD + 1);
  batches[0] = slots ? slots[expert] : expert;
  batches[1] = expert;
  batches[BATCH_HEAD] = choice;
  weights[choice] = score / sum * router.scale;
  if (counts) AtomicAdd(counts + expert, 1);
}

// One work-group merges those batches into ones of `size` choices. Which batch a choice lands in
// varies from run to run, and changes no bit of its result.
KERNEL void MergeBatches(GLOBAL const int* singles, uint choices, uint experts, GLOBAL int* batches,
                         uint batch_count, uint size) {
  LOCAL_ARRAY uint counts[MAX_EXPERTS];
  LOCAL_ARRAY uint next_places[MAX_EXPERTS];
  LetNextKernelStart();
  for (uint expert = LocalId(); expert < experts; expert += GROUP_SIZE) counts[expert] = 0;
  AwaitInputs();
  Barrier();
  for (uint i = LocalId(); i < batch_count * (BATCH_HEAD + size); i += GROUP_SIZE) batches[i] = -1;
  for (uint i = LocalId(); i < choices; i += GROUP_SIZE) {
    AtomicAddLocal(counts + singles[i * (BATCH_HEAD + 1) + 1], 1);
  }
  Barrier();
  for (uint expert = LocalId(); expert < experts; expert += GROUP_SIZE) {
    uint before = 0;
    for (uint i = 0; i < expert; ++i) before += (counts[i] + size - 1) & -size;  // A power of two.
    next_places[expert] = before;
  }
  Barrier();
  for (uint i = LocalId(); i < choices; i += GROUP_SIZE) {
    GLOBAL const int* single = singles + i * (BATCH_HEAD + 1);
    const uint place = AtomicAddLocal(next_places + single[1], 1);
    GLOBAL int* batch = batches + place / size * (BATCH_HEAD + size);
    batch[BATCH_HEAD + place % size] = i;
    if (place % size != 0) continue;
    batch[0] = single[0];
    batch[1] = single[1];
  }
}

// x counts the tokens. An expert without a slot adds nothing.
KERNEL void Mix(GLOBAL const float* results, GLOBAL const int* singles, GLOBAL const float* weights,
                GLOBAL float* y, uint k, uint hidden) {
  LetNextKernelStart();
  AwaitInputs();
  const uint column = GroupY() * GROUP_SIZE + LocalId();
  if (column >= hidden) return;
  float sum = 0;
#pragma unroll 8
  for (uint place = 0; place < k; ++place) {
    const ulong choice = (ulong)GroupX() * k + place;
    const float term = weights[choice] * results[choice * hidden + column];
    sum += singles[choice * (BATCH_HEAD + 1)] >= 0 ? term : 0;
  }
  y[(ulong)GroupX() * hidden + column] = sum;
}
