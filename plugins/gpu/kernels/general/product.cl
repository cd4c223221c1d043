// Matrix products and convolutions of TYPE, summed in float32.
//
// The depth is cut into chunks. Each is summed from zero, in order, and then the chunks are, in
// order. So an element's bits depend neither on the tile, nor on the other rows, nor on whether the
// chunks are shared among work-groups.
#include "general/results.cl"
#include "general/tiles.cl"

// Rows and columns beyond the last repeat it, and levels beyond the depth hold zeros. STEP is at
// most 16, so where the depth is dense, all of a work-item's cells lie on one level.
//
// With SLIDES, a row is what the window covers at one place, tap after tap.
FUNCTION void LoadLeft(GLOBAL const void* a, uint first, const Product* p, const Sliding* window,
                       LOCAL const Pixel* corners, uint top, uint level, float* cells) {
  level += CellToFill(0, TILE_ROWS, true).level;
  uint tap = level;
  first += SLIDES ? DivideOff(&tap, window->group_channels) : level * p->a_depth_step;
  const Pixel way = WayToTap(window, tap);
  UNROLL for (int n = 0; n < SHARE(TILE_ROWS); ++n) {
    const uint line = CellToFill(n, TILE_ROWS, true).line;
#if SLIDES
    const Pixel corner = corners[line];
    const bool is_real = (level < p->depth) & IsOnImage(window, corner, way);
    const uint offset = corner.offset + way.offset;
#else
    const bool is_real = level < p->depth;
    const uint offset = min(top + line, p->rows - 1) * p->a_row_step;
#endif
    cells[n] = is_real ? LoadFloat(a, TYPE, first + offset) : 0;
  }
}

FUNCTION void LoadRight(GLOBAL const void* b, uint first, const Product* p, uint side, uint level,
                        float* cells) {
  UNROLL for (int n = 0; n < SHARE(TILE_COLUMNS); ++n) {
    const Cell cell = CellToFill(n, TILE_COLUMNS, B_IS_TRANSPOSED);
    const uint row = level + cell.level;
    const uint column = min(side + ColumnOfLine(cell.line), p->columns - 1);
    const uint offset = B_IS_TRANSPOSED ? column * p->depth + row : row * p->columns + column;
    cells[n] = row < p->depth ? LoadFloat(b, TYPE, first + offset) : 0;
  }
}

FUNCTION void FillTile(LOCAL float* tile, uint lines, bool has_dense_depth, const float* cells) {
  UNROLL for (int n = 0; n < SHARE(lines); ++n) {
    const Cell cell = CellToFill(n, lines, has_dense_depth);
    tile[cell.level * PITCH(lines) + cell.line] = cells[n];
  }
}

// The walk is over the matrices, with the operands a, b and y. Given `chunk_sums`, a work-group
// sums only the chunk GroupY(), and writes there, to [chunks, matrices, rows, columns].
KERNEL void Multiply(GLOBAL const void* a, GLOBAL const void* b, GLOBAL const void* bias,
                     GLOBAL const void* addend, GLOBAL void* y, GLOBAL float* chunk_sums, Product p,
                     Walk matrices, Sliding window) {
  LOCAL_ARRAY float left[2][STEP * PITCH(TILE_ROWS)];
  LOCAL_ARRAY float right[2][STEP * PITCH(TILE_COLUMNS)];
  LOCAL_ARRAY Pixel corners[SLIDES ? TILE_ROWS : 1];
  const uint across = CountSteps(p.columns, TILE_COLUMNS);
  const uint down = CountSteps(p.rows, TILE_ROWS);
  const uint side = GroupX() % across * TILE_COLUMNS;
  const uint top = GroupX() / across % down * TILE_ROWS;
  const uint matrix = GroupX() / across / down;
  const Offsets at = Locate(&matrices, matrix);
  const uint begin = GroupY() * kDepthOfChunk;
  const uint end = chunk_sums ? min(begin + kDepthOfChunk, p.depth) : p.depth;
#if SLIDES
  if (LocalId() < TILE_ROWS)
    corners[LocalId()] = CornerAt(&window, min(top + LocalId(), p.rows - 1));
  Barrier();
#endif

  float totals[ITEM_ROWS][ITEM_COLUMNS];
  float sums[ITEM_ROWS][ITEM_COLUMNS];
  FOR_SUMS(i, j) totals[i][j] = sums[i][j] = 0;
  // Each turn loads one pair of tiles, and meanwhile multiplies the pair of the turn before.
  for (uint level = begin, turn = 0; level < end + STEP; level += STEP, turn ^= 1) {
    float next_left[SHARE(TILE_ROWS)];
    float next_right[SHARE(TILE_COLUMNS)];
    if (level < end) {
      LoadLeft(a, at.of[0], &p, &window, corners, top, level, next_left);
      LoadRight(b, at.of[1], &p, side, level, next_right);
    }
    if (level > begin) MultiplyTiles(left[turn ^ 1], right[turn ^ 1], sums);
    if (level % kDepthOfChunk == 0) {
      FOR_SUMS(i, j) {
        totals[i][j] += sums[i][j];
        sums[i][j] = 0;
      }
    }
    if (level < end) {
      FillTile(left[turn], TILE_ROWS, true, next_left);
      FillTile(right[turn], TILE_COLUMNS, B_IS_TRANSPOSED, next_right);
    }
    Barrier();
  }

  FOR_SUMS(i, j) {
    const uint row = top + RowOfSum(i);
    const uint column = side + ColumnOfSum(j);
    if (row >= p.rows || column >= p.columns) continue;
    const float total = totals[i][j] + sums[i][j];
    if (chunk_sums) {
      chunk_sums[((GroupY() * matrices.count + matrix) * p.rows + row) * p.columns + column] =
          total;
    } else {
      StoreResult(&p, total, at.of[2], row, column, bias, addend, y);
    }
  }
}
