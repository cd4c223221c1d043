// Packs B, and cuts a product into blocks that suit the caches and the threads.
#include "products/gemm.hpp"

#include <algorithm>

namespace gs::cpu {
namespace {

constexpr double kMultiplicationsToShare = 1 << 17;
constexpr size_t kPackedElementsPerThread = size_t{1} << 15;
// Enough for a thread that finishes early to take a little from one that is late.
constexpr size_t kBlocksPerThread = 8;
// With fewer rows to use each weight on, a core waits for memory.
constexpr size_t kTilesToHideMemory = 6;

// The size of equal blocks of at most limit, rounded up to whole cache lines.
size_t EvenBlock(size_t count, size_t limit) {
  const size_t blocks = std::max<size_t>(DivideUp(count, limit), 1);
  return RoundUp(std::max<size_t>(DivideUp(count, blocks), 1), kCacheLineBytes / sizeof(float));
}

}  // namespace

bool IsWorthSharing(GemmSizes sizes, size_t products) {
  // Reading B takes as long as multiplying it by a few rows. Doubles cannot overflow.
  const auto b_elements = static_cast<double>(sizes.depth * sizes.columns);
  return b_elements * static_cast<double>((sizes.rows + 4) * products) >= kMultiplicationsToShare;
}

void PanelLayout::Pack(Device& device, MatrixView b, float* packed) const {
  if (depth_ == 0) return;
  const size_t grain =
      RoundUp(DivideUp(kPackedElementsPerThread, depth_), routines_->panel_columns);
  device.ParallelRanges(columns_, grain,
                        [&](size_t begin, size_t end) { PackColumns(b, {begin, end}, packed); });
}

void PanelLayout::PackColumns(MatrixView b, Interval columns, float* packed) const {
  // A row-major source is taken in bands, so that it is read nearly in address order.
  const size_t band = b.column_stride == 1 ? 16 : depth_;
  for (size_t row = 0; row < depth_; row += band) {
    const size_t rows = std::min(band, depth_ - row);
    for (size_t column = columns.begin; column < columns.end; column += routines_->panel_columns) {
      const size_t count = std::min(routines_->panel_columns, columns.end - column);
      const size_t width = (count + routines_->lanes - 1) & ~(routines_->lanes - 1);
      routines_->copy(b.From(row, column), rows, count, packed + column * depth_ + row * width,
                      width);
    }
  }
}

GemmPlan::GemmPlan(const Device& device, GemmSizes sizes, size_t threads)
    : GemmPlan(device, sizes, threads, GemmRoutinesFor(device.instruction_set()).tile()) {}

GemmPlan::GemmPlan(const Device& device, GemmSizes sizes, size_t threads, TileShape tile)
    : routines_(&GemmRoutinesFor(device.instruction_set())), tile_(tile), sizes_(sizes) {
  const Caches& caches = device.caches();
  const size_t tiles = std::max<size_t>(DivideUp(sizes.rows, tile_.rows), 1);
  const size_t panels = std::max<size_t>(DivideUp(sizes.columns, tile_.columns), 1);
  const size_t b_elements = sizes.depth * sizes.columns;
  read_ahead_ = b_elements * sizeof(float) > caches.level1_bytes;

  // A piece of a panel that is one cache line wide stays in the first level while the tiles pass
  // it. A wider one comes from the second level for each tile, which costs less than a shorter
  // pass.
  depth_block_ = EvenBlock(sizes.depth, caches.level1_bytes * 3 / 4 / kCacheLineBytes);
  // A block of A stays in the second level while the pieces pass it.
  const size_t tile_bytes = tile_.rows * depth_block_ * sizeof(float);
  row_blocks_ = DivideUp(tiles, std::max<size_t>(caches.level2_bytes / 2 / tile_bytes, 1));
  column_blocks_ = 1;

  parallel_ = threads > 1 && IsWorthSharing(sizes);
  if (!parallel_) return;

  // Threads that divide the rows find A in their own caches, where the operator before left it.
  // Threads that divide the columns each fetch only a part of B.
  const size_t row_shares = std::min(threads, std::max<size_t>(tiles / kTilesToHideMemory, 1));
  row_blocks_ = std::min(tiles, RoundUp(row_blocks_, row_shares));
  column_blocks_ = std::min(panels, DivideUp(threads * kBlocksPerThread, row_blocks_));
  // A lone row reads as many panels at once as a tile has rows.
  if (sizes.rows == 1) {
    column_blocks_ = std::min(column_blocks_, RoundUp(DivideUp(panels, tile_.rows), threads));
  }
}

GemmBlock GemmPlan::BlockAt(size_t index) const {
  return {sizes_, PartOf(sizes_.rows, tile_.rows, index / column_blocks_, row_blocks_),
          PartOf(sizes_.columns, tile_.columns, index % column_blocks_, column_blocks_),
          depth_block_, read_ahead_};
}

void GemmPlan::Run(Device& device, const GemmOperands& operands) const {
  ForEachBlock(device, [&](const GemmBlock& block) { routines_->multiply(operands, block); });
}

}  // namespace gs::cpu
