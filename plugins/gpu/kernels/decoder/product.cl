// Tokens times a tiled matrix, or times their experts' matrices.
//
// Weights go straight from memory into the registers that multiply them, AHEAD steps before they
// are needed. Only the tokens pass through local memory, a round of AHEAD steps at a time.
//
// TOKENS            of a work-group
// TILES             of a subgroup
// SIDE_BY_SIDE      SLICES if each subgroup takes a slice of the same tiles, as suits few tokens,
//                   or 1 if each takes tiles of its own, and they share the tokens
// LOCAL_TOTALS      the sums of the finished slices wait in dynamic local memory, to free registers
// WHOLE_QUADS       the depth is a multiple of 4
#include "decoder/layer.cl"
#include "decoder/step.cl"

#define SETS ((TOKENS + SET_TOKENS - 1) / SET_TOKENS)
#define GROUP_ROWS (SUBGROUPS / SIDE_BY_SIDE * TILES * FRAGMENT_SIZE)
#define TOTALS_APART (LOCAL_TOTALS ? GROUP_SIZE : 1)

#define STEP_QUADS (STEP_DEPTH / 4)
#define ROUND_QUADS (SIDE_BY_SIDE * AHEAD * STEP_QUADS)
#define ROUND_PITCH (ROUND_QUADS + 4)  // Neighbouring tokens then lie in different banks.
#define FETCHES ((TOKENS * ROUND_QUADS + GROUP_SIZE - 1) / GROUP_SIZE)

// The sums are collected in the same local memory, some tokens at a time.
#define PARTS (SHARES * SIDE_BY_SIDE)
#define PASS_TOKENS (TOKENS < 16 ? TOKENS : 16)
#define SUM_PITCH (GROUP_ROWS + 4)
#define PASS_RESULTS ((PASS_TOKENS * GROUP_ROWS + GROUP_SIZE - 1) / GROUP_SIZE)

#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define ROOM LARGER(2 * TOKENS * ROUND_PITCH, PARTS * PASS_TOKENS * SUM_PITCH / 4)

// The tokens of one work-group of an expert's product. Unused places hold -1.
typedef struct {
  int slot;  // Of the expert's matrix, or -1 if there is nothing to do.
  int expert;
  int choices[TOKENS];
} Batch;

// The row of y for one of the work-group's tokens, or -1.
FUNCTION int RowOf(volatile GLOBAL const Batch* batch, uint tokens, uint token) {
  if (token >= TOKENS) return -1;
  if (batch) return batch->choices[token];
  return GroupX() * TOKENS + token < tokens ? GroupX() * TOKENS + token : -1;
}

FUNCTION float4 QuadAt(GLOBAL const float* row, uint at, uint depth) {
  if (WHOLE_QUADS) return at < depth ? LoadFloat4(row + at) : Splat(0);
  return Float4(at < depth ? row[at] : 0, at + 1 < depth ? row[at + 1] : 0,
                at + 2 < depth ? row[at + 2] : 0, at + 3 < depth ? row[at + 3] : 0);
}

// Each subgroup has `span` steps to do, and has done `done` of them.
FUNCTION void FetchRound(GLOBAL const float* x, const int* rows, uint depth, uint span, uint done,
                         float4* fetched) {
  UNROLL for (int i = 0; i < FETCHES; ++i) {
    const uint quad = (i * GROUP_SIZE + LocalId()) % ROUND_QUADS;
    const uint step = (GroupZ() + quad / (AHEAD * STEP_QUADS)) * span + done;
    const uint at = step * STEP_DEPTH + quad % (AHEAD * STEP_QUADS) * 4;
    fetched[i] = QuadAt(x + (ulong)max(rows[i], 0) * depth, at, rows[i] < 0 ? 0 : depth);
  }
}

FUNCTION void StageRound(const float4* fetched, LOCAL float4* staged) {
  UNROLL for (int i = 0; i < FETCHES; ++i) {
    const uint item = i * GROUP_SIZE + LocalId();
    if (item >= TOKENS * ROUND_QUADS) continue;
    staged[item / ROUND_QUADS * ROUND_PITCH + item % ROUND_QUADS] = Staged(fetched[i]);
  }
}

FUNCTION void LoadSteps(GLOBAL const uchar* const* tiles, uint index, Step* steps) {
  UNROLL for (int tile = 0; tile < TILES; ++tile)
    steps[tile] = LoadStep(tiles[tile], index, Lane());
}

FUNCTION void PrefetchSteps(GLOBAL const uchar* const* tiles, uint begin, uint end) {
  if (Lane() != 0 || begin >= end) return;
  const ulong first = StepOffset(begin, STEP_BYTES, RUN_BYTES);
  const uint bytes = StepOffset(end - 1, STEP_BYTES, RUN_BYTES) + STEP_BYTES - first;
  UNROLL for (int tile = 0; tile < TILES; ++tile) Prefetch(tiles[tile] + first, bytes);
}

// Codes are multiplied as they are, and a group's scale is applied to their sum.
FUNCTION void MultiplyStep(const Step* steps, LOCAL const float4* staged, bool is_half_empty,
                           float4 sums[TILES][SETS]) {
  UNROLL for (int group = 0; group < STEP_FRAGMENTS / GROUP_FRAGMENTS; ++group) {
    Fragment fragments[TILES][GROUP_FRAGMENTS];
    UNROLL for (int tile = 0; tile < TILES; ++tile) {
      UNROLL for (int i = 0; i < GROUP_FRAGMENTS; ++i) {
        fragments[tile][i] = FragmentAt(&steps[tile], group * GROUP_FRAGMENTS + i);
      }
    }
    UNROLL for (int set = 0; set < SETS; ++set) {
      if (SETS >= 4 && set == SETS / 2 && is_half_empty) break;
      Operand operands[GROUP_FRAGMENTS];
      float4 plain = Splat(0);
      UNROLL for (int i = 0; i < GROUP_FRAGMENTS; ++i) {
        operands[i] =
            OperandOf(staged + 4 * (group * GROUP_FRAGMENTS + i), ROUND_PITCH, TOKENS, set);
        if (HAS_OFFSETS) plain = Multiply(FragmentOfOnes(), operands[i], plain);
      }
      UNROLL for (int tile = 0; tile < TILES; ++tile) {
        float4 own = SCALES == SCALES_NONE ? sums[tile][set] : Splat(0);
        UNROLL for (int i = 0; i < GROUP_FRAGMENTS; ++i) {
          own = Multiply(fragments[tile][i], operands[i], own);
        }
        const float2 even = ScaleOf(&steps[tile], 0, group);
        const float2 odd = ScaleOf(&steps[tile], 1, group);
        if (SCALES != SCALES_NONE)
          own = fma(Float4(even.x, even.x, odd.x, odd.x), own, sums[tile][set]);
        if (HAS_OFFSETS) own = fma(Float4(even.y, even.y, odd.y, odd.y), plain, own);
        sums[tile][set] = own;
      }
    }
  }
}

FUNCTION void EndSlice(float4 sums[TILES][SETS], float4* totals) {
  UNROLL for (int tile = 0; tile < TILES; ++tile) {
    UNROLL for (int set = 0; set < SETS; ++set) {
      totals[(tile * SETS + set) * TOTALS_APART] += sums[tile][set];
      sums[tile][set] = Splat(0);
    }
  }
}

// Into [PARTS, PASS_TOKENS, SUM_PITCH].
FUNCTION void DepositPass(const float4* totals, int first_token, LOCAL float* to) {
  to += (ShareOfLane() * SIDE_BY_SIDE + Subgroup() % SIDE_BY_SIDE) * PASS_TOKENS * SUM_PITCH +
        Subgroup() / SIDE_BY_SIDE * TILES * FRAGMENT_SIZE;
  UNROLL for (int tile = 0; tile < TILES; ++tile) {
    UNROLL for (int set = 0; set * SET_TOKENS < PASS_TOKENS; ++set) {
      Deposit(totals[(tile * SETS + first_token / SET_TOKENS + set) * TOTALS_APART], set,
              to + tile * FRAGMENT_SIZE, SUM_PITCH, PASS_TOKENS);
    }
  }
}

FUNCTION float SumOfParts(LOCAL const float* first) {
  float sum = 0;
  UNROLL for (int share = 0; share < SHARES; ++share) {
    float total = 0;
    UNROLL for (int slice = 0; slice < SIDE_BY_SIDE; ++slice) {
      total += first[(share * SIDE_BY_SIDE + slice) * PASS_TOKENS * SUM_PITCH];
    }
    sum += total;
  }
  return sum;
}

// A work-item keeps to one row of the matrix, and takes every few tokens.
#define TOKENS_APART (GROUP_SIZE / GROUP_ROWS)

FUNCTION void StoreParts(LOCAL const float* sums, LOCAL const int* rows, uint tokens, Layer layer,
                         GLOBAL float* parts) {
  const uint row = GroupY() * GROUP_ROWS + LocalId() % GROUP_ROWS;
  for (uint token = LocalId() / GROUP_ROWS; token < PASS_TOKENS; token += TOKENS_APART) {
    if (rows[token] < 0 || row >= layer.rows) continue;
    UNROLL for (int share = 0; share < SHARES; ++share) {
      parts[((ulong)(share * SLICES + GroupZ()) * tokens + rows[token]) * layer.rows + row] =
          sums[(share * PASS_TOKENS + token) * SUM_PITCH + LocalId() % GROUP_ROWS];
    }
  }
}

// The residuals are all asked for first, and the activation's code stands only once.
FUNCTION void StoreResults(LOCAL float* sums, LOCAL const int* rows, Layer layer,
                           GLOBAL const float* bias, GLOBAL const float* residual,
                           GLOBAL float* y) {
  const uint row = GroupY() * GROUP_ROWS + LocalId() % GROUP_ROWS;
  if (row >= layer.rows || (row & layer.is_gated)) return;
  const uint column = row >> layer.is_gated;
  const uint first = LocalId() / GROUP_ROWS;
  sums += LocalId() % GROUP_ROWS;
  float added[PASS_RESULTS];
  UNROLL for (int i = 0; i < PASS_RESULTS; ++i) {
    const uint token = first + i * TOKENS_APART;
    const bool is_added = residual && token < PASS_TOKENS && rows[token] >= 0;
    added[i] = is_added ? residual[(ulong)rows[token] * ColumnsOf(layer) + column] : 0;
  }
#pragma unroll 1
  for (uint token = first; token < PASS_TOKENS; token += TOKENS_APART) {
    LOCAL float* own = sums + token * SUM_PITCH;
    *own = Finished(layer, bias, column, SumOfParts(own), SumOfParts(own + layer.is_gated));
  }
  UNROLL for (int i = 0; i < PASS_RESULTS; ++i) {
    const uint token = first + i * TOKENS_APART;
    if (token >= PASS_TOKENS || rows[token] < 0) continue;
    y[(ulong)rows[token] * ColumnsOf(layer) + column] = sums[token * SUM_PITCH] + added[i];
  }
}

// x counts the sets of TOKENS or the batches, y the rows, and z the slices if there are `parts`.
// With batches, a row of x serves `repeats` neighbouring choices. `is_routed` says that the batches
// were written before the previous kernel started this one.
KERNEL void Product(GLOBAL const float* x, GLOBAL const uchar* weights, GLOBAL const float* bias,
                    GLOBAL const float* residual, GLOBAL float* y, GLOBAL float* parts,
                    GLOBAL const Batch* batches, Layer layer, uint tokens, uint repeats,
                    uint is_routed, uint prefetched_steps) {
  LOCAL_ARRAY float4 room[ROOM];
  LOCAL_ARRAY int rows[TOKENS];
  const uint tile_count = (layer.rows + FRAGMENT_SIZE - 1) / FRAGMENT_SIZE;
  volatile GLOBAL const Batch* batch = batches ? batches + GroupX() : 0;
  if (batch && !is_routed) AwaitInputs();
  const int slot = batch ? batch->slot : 0;
  if (batch && bias) bias += (ulong)batch->expert * layer.rows;
  const int own_row = RowOf(batch, tokens, LocalId());
  const bool is_half_empty = RowOf(batch, tokens, TOKENS / 2) < 0;
  int sources[FETCHES];
  UNROLL for (int i = 0; i < FETCHES; ++i) {
    const int row = RowOf(batch, tokens, (i * GROUP_SIZE + LocalId()) / ROUND_QUADS);
    sources[i] = row < 0 ? -1 : row / repeats;
  }
  if (slot < 0) {
    AwaitInputs();
    return;
  }

  const uint span = SIDE_BY_SIDE > 1 || parts ? SliceSteps(layer) : StepsOf(layer);
  const uint begin = (GroupZ() + Subgroup() % SIDE_BY_SIDE) * span;
  const uint end = min(begin + span, StepsOf(layer));
  GLOBAL const uchar* tiles[TILES];
  Step ahead[AHEAD][TILES] = {{{{0}}}};
  UNROLL for (int tile = 0; tile < TILES; ++tile) {
    const uint index =
        GroupY() * GROUP_ROWS / FRAGMENT_SIZE + Subgroup() / SIDE_BY_SIDE * TILES + tile;
    tiles[tile] =
        weights + ((ulong)slot * tile_count + min(index, tile_count - 1)) * layer.tile_bytes;
  }
  UNROLL for (int i = 0; i < AHEAD; ++i) {
    if (begin + i < end) LoadSteps(tiles, begin + i, ahead[i]);
  }
  PrefetchSteps(tiles, begin + AHEAD, min(begin + AHEAD + prefetched_steps, end));
  AwaitInputs();
  LetNextKernelStart();

  float4 fetched[FETCHES];
  FetchRound(x, sources, layer.depth, span, 0, fetched);
  if (LocalId() < TOKENS) rows[LocalId()] = own_row;
  float4 sums[TILES][SETS];
#if LOCAL_TOTALS
  float4* totals = (float4*)DYNAMIC_LOCAL + LocalId();
#else
  float4 totals[TILES * SETS];
#endif
  UNROLL for (int i = 0; i < TILES * SETS; ++i) {
    sums[i / SETS][i % SETS] = totals[i * TOTALS_APART] = Splat(0);
  }
  uint slice_end = begin + SliceSteps(layer);
  for (uint done = 0; done < span; done += AHEAD) {
    LOCAL float4* staged = room + done / AHEAD % 2 * TOKENS * ROUND_PITCH;
    StageRound(fetched, staged);
    Barrier();
    if (done + AHEAD < span) FetchRound(x, sources, layer.depth, span, done + AHEAD, fetched);
    UNROLL for (int i = 0; i < AHEAD; ++i) {
      const uint step = begin + done + i;
      if (step >= end) continue;
      if (SIDE_BY_SIDE == 1 && step == slice_end) {
        EndSlice(sums, totals);
        slice_end += SliceSteps(layer);
      }
      // Registers are refilled in place, since a copy would wait for its load. Only a lone step
      // has nothing else under way, and needs the copy.
      Step now[TILES];
      UNROLL for (int tile = 0; tile < TILES; ++tile) now[tile] = ahead[i][tile];
      if (AHEAD == 1 && step + AHEAD < end) LoadSteps(tiles, step + AHEAD, ahead[i]);
      MultiplyStep(now, staged + (Subgroup() % SIDE_BY_SIDE * AHEAD + i) * STEP_QUADS,
                   is_half_empty, sums);
      if (AHEAD > 1 && step + AHEAD < end) LoadSteps(tiles, step + AHEAD, ahead[i]);
    }
  }
  EndSlice(sums, totals);

  UNROLL for (int first = 0; first < TOKENS; first += PASS_TOKENS) {
    Barrier();
    DepositPass(totals, first, (LOCAL float*)room);
    Barrier();
    if (parts) {
      StoreParts((LOCAL float*)room, rows + first, tokens, layer, parts);
    } else {
      StoreResults((LOCAL float*)room, rows + first, layer, bias, residual, y);
    }
  }
}
