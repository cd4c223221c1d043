// Matrix products and convolutions of TYPE, summed in float32.
//
// The depth is cut into chunks. Each is summed from zero, in order, and then the chunks are, in
// order. So an element's bits depend neither on the tile, nor on the other rows, nor on whether the
// chunks are shared among work-groups.
#include "general/results.cl"
#include "general/tiles.cl"

// With SLIDES, a row of the left operand is what the window covers at one place, tap after tap.
FUNCTION float LeftElement(GLOBAL const void* a, uint first, const Product* p,
                           const Sliding* window, LOCAL const Pixel* corners, uint top, uint line,
                           uint level) {
  if (level >= p->depth) return 0;
  if (!SLIDES) {
    const uint row = min(top + line, p->rows - 1);
    return LoadFloat(a, TYPE, first + row * p->a_row_step + level * p->a_depth_step);
  }
  const uint channel = DivideOff(&level, window->group_channels);
  const Pixel way = WayToTap(window, level);
  const Pixel corner = corners[line];
  if (!IsOnImage(window, corner, way)) return 0;
  return LoadFloat(a, TYPE, first + corner.offset + way.offset + channel);
}

FUNCTION float RightElement(GLOBAL const void* b, uint first, const Product* p, uint column,
                            uint level) {
  if (level >= p->depth) return 0;
  column = min(column, p->columns - 1);
  return LoadFloat(
      b, TYPE, first + (B_IS_TRANSPOSED ? column * p->depth + level : level * p->columns + column));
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
      UNROLL for (int n = 0; n < SHARE(TILE_ROWS); ++n) {
        const Cell cell = CellToFill(n, TILE_ROWS, true);
        next_left[n] =
            LeftElement(a, at.of[0], &p, &window, corners, top, cell.line, level + cell.level);
      }
      UNROLL for (int n = 0; n < SHARE(TILE_COLUMNS); ++n) {
        const Cell cell = CellToFill(n, TILE_COLUMNS, B_IS_TRANSPOSED);
        next_right[n] =
            RightElement(b, at.of[1], &p, side + ColumnOfLine(cell.line), level + cell.level);
      }
    }
    if (level > begin) MultiplyTiles(left[turn ^ 1], right[turn ^ 1], sums);
    if (level % kDepthOfChunk == 0) {
      FOR_SUMS(i, j) {
        totals[i][j] += sums[i][j];
        sums[i][j] = 0;
      }
    }
    if (level < end) {
      UNROLL for (int n = 0; n < SHARE(TILE_ROWS); ++n) {
        const Cell cell = CellToFill(n, TILE_ROWS, true);
        left[turn][cell.level * PITCH(TILE_ROWS) + cell.line] = next_left[n];
      }
      UNROLL for (int n = 0; n < SHARE(TILE_COLUMNS); ++n) {
        const Cell cell = CellToFill(n, TILE_COLUMNS, B_IS_TRANSPOSED);
        right[turn][cell.level * PITCH(TILE_COLUMNS) + cell.line] = next_right[n];
      }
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
