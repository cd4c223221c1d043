// PagedAttention, after StoreKeys.
//
// Positions are cut into stretches at fixed places. A query's softmax over each stretch is worked
// out by itself, and these are folded in order: by one work-group, or, if the stretches were dealt
// out to several, by JoinStretches. Both give the same bits.
//
// A work-group has QUERIES rows: the heads that share a key head, of some neighbouring tokens. In
// both of its products, the pages give the fragments and the queries take the tokens' part.
#include "decoder/pages.cl"
#include "decoder/streaming.cl"

#define STRETCH (SUBGROUPS * TILE_TOKENS)  // Which is also a quad for each lane.
#define SETS (QUERIES / SET_TOKENS)
#define OWN_QUERIES (QUERIES / SUBGROUPS)
#define KEY_FRAGMENTS ((KEY_SIZE + FRAGMENT_SIZE - 1) / FRAGMENT_SIZE)
#define QUERY_PITCH (KEY_FRAGMENTS * 4 | 4)
#define SUM_PITCH (STRETCH / 4 + 4)

// A value is worked on in passes, of a quad for each lane.
#define PASSES ((VALUE_SIZE + STRETCH - 1) / STRETCH)
#define PART_QUADS ((VALUE_SIZE + 3) / 4 + 1)

typedef struct {
  uint group;        // Query heads for each key head.
  uint tile_heads;   // How many of them a work-group has,
  uint tile_tokens;  // and of how many tokens.
  uint window;
  uint most_stretches;  // That one token sees.
  float scale;
  float softcap;
} Attention;

// A softmax over some keys, not yet divided by its sum. A lane has a quad of each pass.
typedef struct {
  float largest;
  float sum;
  float4 values[PASSES];
} Part;

FUNCTION Part EmptyPart() {
  Part part;
  part.largest = -INFINITY;
  part.sum = 0;
  UNROLL for (int pass = 0; pass < PASSES; ++pass) part.values[pass] = Splat(0);
  return part;
}

// Folds in all but the values, and gives the factors for the old ones and the new.
FUNCTION float2 FoldSums(Part* total, float largest, float sum) {
  const float both = fmax(total->largest, largest);
  const float2 factors = Float2(exp(total->largest - both), exp(largest - both));
  total->largest = both;
  total->sum = fma(sum, factors.y, total->sum * factors.x);
  return factors;
}
FUNCTION float4 FoldValues(float4 total, float4 values, float2 factors) {
  return fma(values, Splat(factors.y), total * factors.x);
}

FUNCTION void StoreOutput(Part total, GLOBAL const float* sinks, uint head, GLOBAL float* y) {
  if (total.sum != 0 && sinks) total.sum += exp(sinks[head] - total.largest);
  UNROLL for (int pass = 0; pass < PASSES; ++pass) {
    const float4 quad = total.values[pass] * (total.sum != 0 ? 1 / total.sum : 0);
    const float values[4] = {quad.x, quad.y, quad.z, quad.w};
    const uint first = pass * STRETCH + 4 * Lane();
    UNROLL for (int i = 0; i < 4; ++i) {
      if (first + i < VALUE_SIZE) y[first + i] = values[i];
    }
  }
}

FUNCTION uint FirstSeen(Attention attention, uint position) {
  return position < attention.window ? 0 : position + 1 - attention.window;
}

// Tokens of one sequence, at neighbouring positions, and the keys that they see.
typedef struct {
  uint first;
  uint count;
  int sequence;
  uint position;
  uint begin;
  uint end;
} Run;

// Its count is 0 if the tokens have fewer runs. A padding token is a run that sees nothing.
FUNCTION Run RunAt(Attention attention, LOCAL const Token* tokens, uint count, uint index) {
  Run run = {0, 0, PADDING, 0, 0, 0};
  for (uint i = 0; i <= index; ++i) {
    run.first += run.count;
    run.count = 0;
    if (run.first == count) return run;
    run.sequence = tokens[run.first].sequence;
    run.position = tokens[run.first].position;
    do {
      ++run.count;
    } while (run.first + run.count < count &&
             tokens[run.first + run.count].sequence == run.sequence &&
             tokens[run.first + run.count].position == run.position + run.count);
  }
  run.begin = FirstSeen(attention, run.position);
  run.end = run.sequence == PADDING ? 0 : run.position + run.count;
  return run;
}

// A tile that the run does not see, or that no page holds, is read at the pages' start, and hidden.
FUNCTION void FindTiles(Paging paging, GLOBAL const uchar* pages, GLOBAL const int* tables, Run run,
                        uint head, uint stretch, LOCAL long* tiles, GLOBAL Fault* bad_page) {
  if (LocalId() >= SUBGROUPS) return;
  const uint position = stretch * STRETCH + LocalId() * TILE_TOKENS;
  const bool is_seen = position + TILE_TOKENS > run.begin && position < run.end;
  const long tile = is_seen ? TileAt(paging, tables, run.sequence, position, head, bad_page) : -1;
  if (tile >= 0) Prefetch(pages + tile, TILE_BYTES);
  tiles[LocalId()] = tile >= 0 ? tile : 0;
}

// A row's place in [tokens, heads], or -1 if it is not of the run.
FUNCTION long QueryOf(Attention attention, Paging paging, Run run, uint row) {
  const uint tiles = (attention.group + attention.tile_heads - 1) / attention.tile_heads;
  const uint token = row / attention.tile_heads;
  const uint member = GroupY() % tiles * attention.tile_heads + row % attention.tile_heads;
  if (token - run.first >= run.count || member >= attention.group) return -1;
  const long index = (long)GroupX() * attention.tile_tokens + token;
  return (index * paging.kv_heads + GroupY() / tiles) * attention.group + member;
}

FUNCTION void StageQuery(GLOBAL const float* queries, long query, LOCAL float4* to) {
  UNROLL for (uint done = 0; done < KEY_FRAGMENTS * 4; done += SUBGROUP_SIZE) {
    const uint quad = done + Lane();
#define QUERY_ELEMENT(i) \
  query >= 0 && 4 * quad + i < KEY_SIZE ? queries[query * KEY_SIZE + 4 * quad + i] : 0
    const float4 elements =
        Float4(QUERY_ELEMENT(0), QUERY_ELEMENT(1), QUERY_ELEMENT(2), QUERY_ELEMENT(3));
    if (quad < KEY_FRAGMENTS * 4) to[quad] = Staged(elements);
  }
}

FUNCTION void MultiplySets(Fragment fragment, LOCAL const float4* staged, uint pitch,
                           float4* sums) {
  UNROLL for (int set = 0; set < SETS; ++set) {
    sums[set] = Multiply(fragment, OperandOf(staged, pitch, QUERIES, set), sums[set]);
  }
}

// Into [SHARES, QUERIES, SUM_PITCH], where the subgroup has one fragment of each row.
FUNCTION void DepositSets(const float4* sums, LOCAL float4* to) {
  to += ShareOfLane() * QUERIES * SUM_PITCH + Subgroup() * 4;
  UNROLL for (int set = 0; set < SETS; ++set) {
    Deposit(sums[set], set, (LOCAL float*)to, SUM_PITCH * 4, QUERIES);
  }
}

FUNCTION float4 Collected(LOCAL const float4* sums, uint row) {
  float4 sum = sums[row * SUM_PITCH + Lane()];
  UNROLL for (int share = 1; share < SHARES; ++share) {
    sum += sums[(share * QUERIES + row) * SUM_PITCH + Lane()];
  }
  return sum;
}

FUNCTION float4 Scores(Attention attention, float4 products) {
  const float4 x = products * attention.scale;
  if (attention.softcap == 0) return x;
  const float4 part = x / attention.softcap;
  return Float4(tanh(part.x), tanh(part.y), tanh(part.z), tanh(part.w)) * attention.softcap;
}

// x counts the tokens' tiles, and y the key heads and their tiles of query heads. z deals out the
// stretches if there are `parts`, which is [tokens, heads, most_stretches, PART_QUADS], and
// otherwise the runs.
KERNEL void Attend(GLOBAL const float* queries, GLOBAL const uchar* pages,
                   GLOBAL const int* positions, GLOBAL const int* sequences,
                   GLOBAL const int* tables, GLOBAL const float* sinks, GLOBAL float* y,
                   GLOBAL float4* parts, Paging paging, Attention attention,
                   GLOBAL Fault* bad_page) {
  USE_SCRATCH;
  LOCAL_ARRAY Token tokens[QUERIES];
  LOCAL_ARRAY long tiles[2][SUBGROUPS];
  LOCAL_ARRAY float4 staged_queries[QUERIES * QUERY_PITCH];
  LOCAL_ARRAY float4 room[SHARES * QUERIES * SUM_PITCH];
  LetNextKernelStart();
  const uint first_token = GroupX() * attention.tile_tokens;
  const uint token_count = min(attention.tile_tokens, paging.tokens - first_token);
  if (LocalId() < token_count) {
    tokens[LocalId()] = TokenAt(paging, positions, sequences, first_token + LocalId(), 0, 0);
  }
  Barrier();

  const uint kv_head = GroupY() / (GroupsY() / paging.kv_heads);
  const uint stretches_apart = parts ? GroupsZ() : 1;
  uint run_index = parts ? 0 : GroupZ();
  for (Run run = RunAt(attention, tokens, token_count, run_index); run.count > 0;
       run = RunAt(attention, tokens, token_count, run_index += GroupsZ())) {
    const uint first_stretch = run.begin / STRETCH;
    uint stretch = first_stretch + (parts ? GroupZ() : 0);
    FindTiles(paging, pages, tables, run, kv_head, stretch, tiles[0], bad_page);
    long own_queries[OWN_QUERIES];
    Part totals[OWN_QUERIES];
    UNROLL for (int i = 0; i < OWN_QUERIES; ++i) {
      own_queries[i] = QueryOf(attention, paging, run, i * SUBGROUPS + Subgroup());
      totals[i] = EmptyPart();
    }
    // An idle work-group makes room at once.
    if (stretch * STRETCH < run.end || !parts || GroupZ() == 0) {
      AwaitInputs();
      UNROLL for (int i = 0; i < OWN_QUERIES; ++i) {
        StageQuery(queries, own_queries[i],
                   staged_queries + (i * SUBGROUPS + Subgroup()) * QUERY_PITCH);
      }
    }
    Barrier();

    for (uint turn = 0; stretch * STRETCH < run.end; stretch += stretches_apart, turn ^= 1) {
      const uint first = stretch * STRETCH;
      float4 sums[SETS];
      UNROLL for (int set = 0; set < SETS; ++set) sums[set] = Splat(0);
      UNROLL for (int i = 0; i < KEY_FRAGMENTS; ++i) {
        MultiplySets(KeyFragment(pages + tiles[turn][Subgroup()], i), staged_queries + 4 * i,
                     QUERY_PITCH, sums);
      }
      DepositSets(sums, room);
      FindTiles(paging, pages, tables, run, kv_head, stretch + stretches_apart, tiles[turn ^ 1],
                bad_page);
      Barrier();

      float2 factors[OWN_QUERIES];
      UNROLL for (int i = 0; i < OWN_QUERIES; ++i) {
        const uint row = i * SUBGROUPS + Subgroup();
        const uint position = run.position + row / attention.tile_heads - run.first;
        const uint begin = FirstSeen(attention, position);
        const bool sees = own_queries[i] >= 0 && begin < first + STRETCH && position >= first;
        const float4 x = Within(Scores(attention, Collected(room, row)), first + 4 * Lane(), begin,
                                position + 1, -INFINITY);
        const float largest = SubgroupMax(fmax(fmax(x.x, x.y), fmax(x.z, x.w)), scratch);
        const float4 weights =
            Float4(exp(x.x - largest), exp(x.y - largest), exp(x.z - largest), exp(x.w - largest));
        const float sum = SubgroupSum((weights.x + weights.y) + (weights.z + weights.w), scratch);
        room[row * SUM_PITCH + Lane()] = Staged(sees ? weights : Splat(0));
        if (parts) {
          totals[i].largest = largest;
          totals[i].sum = sum;
          factors[i] = Float2(0, 1);
        } else {
          factors[i] = sees ? FoldSums(&totals[i], largest, sum) : Float2(1, 0);
        }
      }
      Barrier();

      float4 values[PASSES][SETS];
      UNROLL for (int pass = 0; pass < PASSES; ++pass) {
        UNROLL for (int set = 0; set < SETS; ++set) values[pass][set] = Splat(0);
        const uint fragment = pass * SUBGROUPS + Subgroup();
        if (fragment * FRAGMENT_SIZE >= VALUE_SIZE) continue;
        UNROLL for (int i = 0; i < SUBGROUPS; ++i) {
          MultiplySets(ValueFragment(pages + tiles[turn][i], fragment, first + i * TILE_TOKENS,
                                     run.begin, run.end),
                       room + 4 * i, SUM_PITCH, values[pass]);
        }
      }
      UNROLL for (int pass = 0; pass < PASSES; ++pass) {
        Barrier();
        DepositSets(values[pass], room);
        Barrier();
        UNROLL for (int i = 0; i < OWN_QUERIES; ++i) {
          const float4 quad = Collected(room, i * SUBGROUPS + Subgroup());
          totals[i].values[pass] = FoldValues(totals[i].values[pass], quad, factors[i]);
          if (!parts || own_queries[i] < 0) continue;
          GLOBAL float4* part =
              parts +
              (own_queries[i] * attention.most_stretches + stretch - first_stretch) * PART_QUADS;
          const uint at = pass * SUBGROUP_SIZE + Lane();
          if (at == 0) part[0] = Float4(totals[i].largest, totals[i].sum, 0, 0);
          if (at + 1 < PART_QUADS) part[at + 1] = quad;
        }
      }
      Barrier();
    }

    UNROLL for (int i = 0; i < OWN_QUERIES; ++i) {
      if (parts || own_queries[i] < 0) continue;
      StoreOutput(totals[i], sinks, (uint)own_queries[i] % (paging.kv_heads * attention.group),
                  y + own_queries[i] * VALUE_SIZE);
    }
  }
}

#define JOINED_AT_ONCE (PASSES > 1 ? 2 : 8)

// x counts the tokens, and a subgroup does one head.
KERNEL void JoinStretches(GLOBAL const float4* parts, GLOBAL const int* positions,
                          GLOBAL const int* sequences, GLOBAL const float* sinks, GLOBAL float* y,
                          Paging paging, Attention attention) {
  LetNextKernelStart();
  const Token token = TokenAt(paging, positions, sequences, GroupX(), 0, 0);
  const uint count = token.sequence == PADDING ? 0
                                               : token.position / STRETCH + 1 -
                                                     FirstSeen(attention, token.position) / STRETCH;
  const uint heads = paging.kv_heads * attention.group;
  const uint head = GroupY() * SUBGROUPS + Subgroup();
  const ulong query = (ulong)GroupX() * heads + head;
  parts += query * attention.most_stretches * PART_QUADS;
  AwaitInputs();
  if (head >= heads) return;

  Part total = EmptyPart();
  for (uint done = 0; done < count; done += JOINED_AT_ONCE) {
    Part some[JOINED_AT_ONCE];
    UNROLL for (int i = 0; i < JOINED_AT_ONCE; ++i) {
      GLOBAL const float4* part = parts + min(done + i, count - 1) * PART_QUADS;
      const float4 sums = part[0];
      some[i].largest = sums.x;
      some[i].sum = sums.y;
      UNROLL for (int pass = 0; pass < PASSES; ++pass) {
        some[i].values[pass] = part[min(pass * SUBGROUP_SIZE + Lane() + 1, PART_QUADS - 1u)];
      }
    }
    UNROLL for (int i = 0; i < JOINED_AT_ONCE; ++i) {
      if (done + i >= count) continue;
      const float2 factors = FoldSums(&total, some[i].largest, some[i].sum);
      UNROLL for (int pass = 0; pass < PASSES; ++pass) {
        total.values[pass] = FoldValues(total.values[pass], some[i].values[pass], factors);
      }
    }
  }
  StoreOutput(total, sinks, head, y + query * VALUE_SIZE);
}
