// The product of two tiles in local memory. The work-items stand in rows of 16, and each sums
// 4 * ROW_QUADS rows by 4 * COLUMN_QUADS columns in registers, over STEP levels of depth at a time.
#include "general/elements.cl"

#define ITEM_ROWS (4 * ROW_QUADS)
#define ITEM_COLUMNS (4 * COLUMN_QUADS)
#define TILE_ROWS (GROUP_SIZE / 16 * ITEM_ROWS)
#define TILE_COLUMNS (16 * ITEM_COLUMNS)

// A tile is [STEP][lines], with the lines being rows or columns. The gap spreads it over the banks.
#define PITCH(lines) ((lines) + 4)
#define SHARE(lines) ((lines) * STEP / GROUP_SIZE)

#define FOR_SUMS(i, j) \
  UNROLL for (int i = 0; i < ITEM_ROWS; ++i) UNROLL for (int j = 0; j < ITEM_COLUMNS; ++j)

FUNCTION uint ItemX() { return LocalId() % 16; }
FUNCTION uint ItemY() { return LocalId() / 16; }
FUNCTION uint RowOfSum(int i) { return i / 4 * (TILE_ROWS / ROW_QUADS) + ItemY() * 4 + i % 4; }

// Neighbouring work-items own neighbouring columns, so that they load and store them together. In
// the tile, the columns are shuffled so that each work-item's lie in fours.
FUNCTION uint ColumnOfSum(int j) { return j * 16 + ItemX(); }
FUNCTION uint ColumnOfLine(uint line) { return line / 64 * 64 + line % 4 * 16 + line / 4 % 16; }

typedef struct {
  uint level;
  uint line;
} Cell;

// The nth cell of a tile that this work-item fills. Neighbours take cells that are neighbours in
// global memory, where either the depth or the lines are dense.
FUNCTION Cell CellToFill(int n, uint lines, bool has_dense_depth) {
  Cell cell;
  if (has_dense_depth) {
    const uint run = STEP < 16 ? STEP : 16;
    const uint passes = lines / (GROUP_SIZE / run);
    cell.level = LocalId() % run + n / passes * run;
    cell.line = LocalId() / run + n % passes * (GROUP_SIZE / run);
  } else {
    cell.level = LocalId() / lines + n * (GROUP_SIZE / lines);
    cell.line = LocalId() % lines;
  }
  return cell;
}

FUNCTION void ReadFour(LOCAL const float* from, float* to) {
  const float4 four = *(LOCAL const float4*)from;
  to[0] = four.x;
  to[1] = four.y;
  to[2] = four.z;
  to[3] = four.w;
}

// Each sum takes the levels in their order, whatever the size of the tile.
FUNCTION void MultiplyTiles(LOCAL const float* left, LOCAL const float* right,
                            float sums[ITEM_ROWS][ITEM_COLUMNS]) {
  UNROLL for (int level = 0; level < STEP; ++level) {
    float a[ITEM_ROWS];
    float b[ITEM_COLUMNS];
    UNROLL for (int i = 0; i < ITEM_ROWS; i += 4) {
      ReadFour(left + level * PITCH(TILE_ROWS) + RowOfSum(i), a + i);
    }
    UNROLL for (int j = 0; j < ITEM_COLUMNS; j += 4) {
      ReadFour(right + level * PITCH(TILE_COLUMNS) + j * 16 + ItemX() * 4, b + j);
    }
    FOR_SUMS(i, j) sums[i][j] = fma(a[i], b[j], sums[i][j]);
  }
}
