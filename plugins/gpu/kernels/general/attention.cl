// Attention with the softmax kept running, so that no score leaves the work-group. A work-group
// takes a tile of one head's queries, and the tile GroupY() of the values' columns.
#define ROW_QUADS 1
#define COLUMN_QUADS 1
#define STEP 32
#include "general/packed.cl"
#include "general/tiles.cl"

// One head of a tensor. Beyond its rows and columns it holds zeros.
typedef struct {
  uint first;
  uint row_step;
  uint column_step;
  uint rows;
  uint columns;
} Head;

FUNCTION Head HeadOf(HeadSteps steps, uint batch, uint head, uint first_row, uint rows,
                     uint columns) {
  const Head result = {
      batch * steps.batch + head / steps.sharing * steps.head + first_row * steps.row, steps.row,
      steps.column, rows, columns};
  return result;
}

FUNCTION uint PlaceIn(Head head, uint row, uint column) {
  return head.first + row * head.row_step + column * head.column_step;
}

FUNCTION float ElementOf(GLOBAL const void* x, Head head, uint row, uint column) {
  return row < head.rows && column < head.columns ? LoadFloat(x, TYPE, PlaceIn(head, row, column))
                                                  : 0;
}

FUNCTION float MaskTerm(GLOBAL const void* mask, Head head, const Attending* p, uint query,
                        uint key) {
  if (!p->has_bool_mask) return LoadFloat(mask, TYPE, PlaceIn(head, query, key));
  return ((GLOBAL const uchar*)mask)[PlaceIn(head, query, key)] ? 0 : p->mask_value;
}

// Joins each query's number over the 16 work-items that share it. A barrier must come between
// calls.
FUNCTION void JoinAcrossKeys(float own[4], bool adds, LOCAL float* numbers) {
  *(LOCAL float4*)(numbers + LocalId() * 4) = Float4(own[0], own[1], own[2], own[3]);
  Barrier();
  UNROLL for (int i = 0; i < 4; ++i) own[i] = adds ? 0 : -FLT_MAX;
  for (int x = 0; x < 16; ++x) {
    float other[4];
    ReadFour(numbers + (ItemY() * 16 + x) * 4, other);
    UNROLL for (int i = 0; i < 4; ++i) own[i] = adds ? own[i] + other[i] : fmax(own[i], other[i]);
  }
}

// Sequence i has its tiles from slot starts[i] / TILE_ROWS + i on, which leaves room for them all.
FUNCTION uint SequenceOfSlot(GLOBAL const int* starts, uint count, uint slot) {
  uint low = 0;
  for (uint high = count; high - low > 1;) {
    const uint middle = (low + high) / 2;
    if ((uint)starts[middle] / TILE_ROWS + middle <= slot) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return low;
}

// With `starts`, the rows are those of packed sequences, and each query sees only its own.
KERNEL void Attend(GLOBAL const void* q, GLOBAL const void* k, GLOBAL const void* v,
                   GLOBAL const void* mask, GLOBAL const uchar* visible, GLOBAL const int* starts,
                   GLOBAL void* y, Attending p, GLOBAL Fault* fault) {
  LOCAL_ARRAY float left[STEP * PITCH(TILE_ROWS)];
  LOCAL_ARRAY float right[STEP * PITCH(TILE_COLUMNS)];
  LOCAL_ARRAY float numbers[GROUP_SIZE * 4];
  const uint head = GroupX() % p.heads;
  const uint slot = GroupX() / p.heads;
  uint batch = slot / CountSteps(p.queries, TILE_ROWS);
  uint top = slot % CountSteps(p.queries, TILE_ROWS) * TILE_ROWS;
  Sequence rows = {0, p.queries};
  uint keys = p.keys;
  if (starts) {
    // The search may never come to a sequence whose start is wrong.
    if (slot < p.batches) SequenceAt(starts, p.batches, p.queries, slot, fault);
    const uint i = SequenceOfSlot(starts, p.batches, slot);
    rows = SequenceAt(starts, p.batches, p.queries, i, fault);
    batch = 0;
    top = (slot - rows.first / TILE_ROWS - i) * TILE_ROWS;
    keys = top < rows.length ? rows.length : 0;
  }
  const uint side = GroupY() * TILE_COLUMNS;
  const Head q_head = HeadOf(p.q, batch, head, rows.first, rows.length, p.key_size);
  const Head k_head = HeadOf(p.k, batch, head, rows.first, keys, p.key_size);
  const Head v_head = HeadOf(p.v, batch, head, rows.first, keys, p.value_size);
  const Head mask_head = HeadOf(p.mask, batch, head, 0, 0, 0);
  const Head visible_head = HeadOf(p.visible, batch, head, 0, 0, 0);

  float results[4][4];
  float largest[4] = {-FLT_MAX, -FLT_MAX, -FLT_MAX, -FLT_MAX};
  float sums[4] = {0, 0, 0, 0};
  FOR_SUMS(i, j) results[i][j] = 0;
  for (uint first_key = 0; first_key < keys; first_key += TILE_COLUMNS) {
    float scores[4][4];
    FOR_SUMS(i, j) scores[i][j] = 0;
    for (uint level = 0; level < p.key_size; level += STEP) {
      UNROLL for (int n = 0; n < SHARE(TILE_ROWS); ++n) {
        const Cell cell = CellToFill(n, TILE_ROWS, true);
        left[cell.level * PITCH(TILE_ROWS) + cell.line] =
            ElementOf(q, q_head, top + cell.line, level + cell.level);
      }
      UNROLL for (int n = 0; n < SHARE(TILE_COLUMNS); ++n) {
        const Cell cell = CellToFill(n, TILE_COLUMNS, true);
        right[cell.level * PITCH(TILE_COLUMNS) + cell.line] =
            ElementOf(k, k_head, first_key + ColumnOfLine(cell.line), level + cell.level);
      }
      Barrier();
      MultiplyTiles(left, right, scores);
      Barrier();
    }

    // A NaN is dropped from the largest, and spoils the sum instead.
    float now_largest[4] = {largest[0], largest[1], largest[2], largest[3]};
    FOR_SUMS(i, j) {
      const uint query = min(top + RowOfSum(i), rows.length - 1);
      const uint key = first_key + ColumnOfSum(j);
      float score = key < keys ? scores[i][j] * p.scale : -INFINITY;
      if (mask && key < keys) {
        if (visible && !visible[PlaceIn(visible_head, query, key)]) score = 0;
        score += MaskTerm(mask, mask_head, &p, query, key);
      }
      scores[i][j] = score;
      now_largest[i] = fmax(now_largest[i], score);
    }
    JoinAcrossKeys(now_largest, false, numbers);
    UNROLL for (int i = 0; i < 4; ++i) {
      const float decay = exp(largest[i] - now_largest[i]);
      largest[i] = now_largest[i];
      sums[i] *= decay;
      UNROLL for (int j = 0; j < 4; ++j) {
        results[i][j] *= decay;
        scores[i][j] = exp(scores[i][j] - largest[i]);
        sums[i] += scores[i][j];
      }
    }

    // The weights become the left tile, half of the keys at a time.
    for (uint level = 0; level < TILE_COLUMNS && first_key + level < keys; level += STEP) {
      UNROLL for (int j = 0; j < 2; ++j) {
#define WEIGHT(i) (level == 0 ? scores[i][j] : scores[i][j + 2])
        *(LOCAL float4*)(left + ColumnOfSum(j) * PITCH(TILE_ROWS) + RowOfSum(0)) =
            Float4(WEIGHT(0), WEIGHT(1), WEIGHT(2), WEIGHT(3));
      }
      UNROLL for (int n = 0; n < SHARE(TILE_COLUMNS); ++n) {
        const Cell cell = CellToFill(n, TILE_COLUMNS, false);
        right[cell.level * PITCH(TILE_COLUMNS) + cell.line] =
            ElementOf(v, v_head, first_key + level + cell.level, side + ColumnOfLine(cell.line));
      }
      Barrier();
      MultiplyTiles(left, right, results);
      Barrier();
    }
  }

  JoinAcrossKeys(sums, true, numbers);
  const Head y_head = HeadOf(p.y, batch, head, rows.first, 0, 0);
  UNROLL for (int i = 0; i < 4; ++i) {
    const uint query = top + RowOfSum(i);
    if (top >= rows.length || query >= rows.length) continue;
    // Weights that count as zeros still multiply the values, which may not be finite.
    const bool is_spoilt = sums[i] != sums[i];
    bool is_zero = keys == 0 || (p.zero_rows != kNoZeroRows && !(sums[i] > 0));
    for (uint key = 0; is_zero && is_spoilt && p.zero_rows == kZeroIfMasked && key < keys; ++key) {
      is_zero = mask && MaskTerm(mask, mask_head, &p, query, key) == -INFINITY;
    }
    UNROLL for (int j = 0; j < 4; ++j) {
      const uint column = side + ColumnOfSum(j);
      if (column >= p.value_size) continue;
      float result = !is_zero ? results[i][j] / sums[i] : is_spoilt ? 0 : results[i][j];
      for (uint key = 0; is_zero && is_spoilt && key < keys; ++key) {
        result = fma(0.0f, ElementOf(v, v_head, key, column), result);
      }
      StoreFloat(y, TYPE, PlaceIn(y_head, query, column), result);
    }
  }
}
