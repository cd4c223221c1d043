// The matrix product that Linear, MatMul, Gemm and Attention share: C = epilogue(A * B).
//
// A is read in place. B is packed into panels, each a few vectors wide and stored row after row, so
// that the innermost loop reads it in address order. However it is cut up, it keeps the order
// of docs/internals/summation.md.
#pragma once

#include <cstdint>
#include <span>

#include "device.hpp"
#include "products/matrix.hpp"

namespace gs::cpu {

enum class Activation : uint8_t { kNone, kRelu, kGelu, kGeluTanh, kSilu, kTanh, kClipAfterAddend };

// outer_scale * factor * activation(scale * product + bias) + addend_scale * addend, applied while
// a tile is in cache.
struct Epilogue {
  float scale = 1;
  const float* bias = nullptr;  // One for each column.
  Activation activation = Activation::kNone;
  MatrixView addend;  // Its column stride is 1 or 0.
  float addend_scale = 1;
  float outer_scale = 1;
  const float* factor = nullptr;  // It lies as C does, and elsewhere.
  float lowest = 0;               // The bounds of kClipAfterAddend.
  float highest = 0;

  bool IsIdentity() const {
    return scale == 1 && bias == nullptr && activation == Activation::kNone &&
           addend.data == nullptr && outer_scale == 1 && factor == nullptr;
  }
};

struct GemmSizes {
  size_t rows;
  size_t depth;
  size_t columns;
};

struct GemmOperands {
  const float* a;
  size_t a_stride;
  const float* packed_b;
  float* c;
  size_t c_stride;
  Epilogue epilogue;
};

// A stride for rows of that many floats. An odd number of cache lines spreads the rows of a tile
// over the sets of the cache.
constexpr size_t OddLines(size_t count) {
  constexpr size_t kLine = kCacheLineBytes / sizeof(float);
  return (DivideUp(count, kLine) | 1) * kLine;
}

// The part of a product that one thread computes at a time.
struct GemmBlock {
  GemmSizes sizes;  // Of the whole product.
  Interval rows;
  Interval columns;    // Starts with a panel.
  size_t depth_block;  // The most that one pass over the block adds to its sums.
  bool read_ahead;     // B is not in cache, so each piece is fetched during the one before.
};

// What one pass reads of one panel: rows of as many whole vectors as its columns need.
struct GemmPiece {
  const float* data;
  size_t first_step;
  size_t depth;
  size_t column;
  size_t columns;
};

struct TileShape {
  size_t rows;
  size_t columns;
};

// Where a tile lies in C.
struct TilePlace {
  size_t row;
  size_t rows;
  size_t column;
  size_t columns;
};

// One instruction set's tile size and inner loops.
struct GemmRoutines {
  TileShape tile() const { return {tile_rows, panel_columns}; }

  size_t lanes;
  size_t tile_rows;
  size_t panel_columns;
  // Pads each row with zeros to whole vectors. The source may have any alignment.
  void (*copy)(MatrixView from, size_t rows, size_t columns, float* to, size_t to_stride);
  void (*multiply)(const GemmOperands& operands, const GemmBlock& block);

  // The parts of multiply, for a B that is stored in another form. The first makes one pass over
  // the block's rows, and meanwhile fetches `next`. The second takes a tile's sums to C.
  void (*multiply_piece)(const GemmOperands& operands, const GemmBlock& block,
                         const GemmPiece& piece, std::span<const float> next);
  void (*finish)(const GemmOperands& operands, MatrixView sums, const TilePlace& place);
};

const GemmRoutines& GemmRoutinesFor(InstructionSet set);

// The packed form of a B of one size, for one instruction set. Its last panel may be narrower than
// the others, and is padded with zeros to whole vectors.
class PanelLayout {
 public:
  PanelLayout(InstructionSet set, size_t depth, size_t columns)
      : routines_(&GemmRoutinesFor(set)), depth_(depth), columns_(columns) {}

  size_t element_count() const { return depth_ * RoundUp(columns_, routines_->lanes); }

  // The first shares the work among the device's threads, and the second does not.
  void Pack(Device& device, MatrixView b, float* packed) const;
  void Pack(MatrixView b, float* packed) const { PackColumns(b, {0, columns_}, packed); }
  // The columns start with a panel.
  void PackColumns(MatrixView b, Interval columns, float* packed) const;

 private:
  const GemmRoutines* routines_;
  size_t depth_;
  size_t columns_;
};

// How a product of one size is cut up for the caches and the threads. It is plain data, and quick
// to make.
class GemmPlan {
 public:
  GemmPlan(const Device& device, GemmSizes sizes) : GemmPlan(device, sizes, device.thread_count) {}
  // With one thread, Run stays on its caller.
  GemmPlan(const Device& device, GemmSizes sizes, size_t threads);
  // For other loops than the float product's, and so not for Run.
  GemmPlan(const Device& device, GemmSizes sizes, size_t threads, TileShape tile);

  const GemmSizes& sizes() const { return sizes_; }

  void Run(Device& device, const GemmOperands& operands) const;

  // Shares the blocks among the threads as Run does.
  template <typename Body>
  void ForEachBlock(Device& device, const Body& body) const {
    if (sizes_.rows == 0) return;
    device.ParallelForIf(parallel_, row_blocks_ * column_blocks_,
                         [&](size_t index, size_t /*thread*/) { body(BlockAt(index)); });
  }

 private:
  GemmBlock BlockAt(size_t index) const;

  const GemmRoutines* routines_;
  TileShape tile_;
  GemmSizes sizes_;
  size_t depth_block_;
  size_t row_blocks_;
  size_t column_blocks_;
  bool parallel_;
  bool read_ahead_;
};

// Whether that many products take long enough, a few microseconds, to gain from more threads.
bool IsWorthSharing(GemmSizes sizes, size_t products = 1);

}  // namespace gs::cpu
