// Computes one block of a matrix product, tile by tile, on each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "products/copy-inl.h"
#include "products/gemm.hpp"
#include "products/row-inl.h"
#include "products/tile-inl.h"
#include "simd/dispatch.hpp"
#include "simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

template <Activation kActivation>
HWY_INLINE Floats Activate(Floats x) {
  if constexpr (kActivation == Activation::kRelu) return Relu(x);
  if constexpr (kActivation == Activation::kGelu) return Gelu(x);
  if constexpr (kActivation == Activation::kGeluTanh) return GeluTanh(x);
  if constexpr (kActivation == Activation::kSilu) return hn::Mul(x, Sigmoid(x));
  if constexpr (kActivation == Activation::kTanh) return Tanh(x);
  return x;
}

template <Activation kActivation>
void FinishTile(const GemmOperands& operands, MatrixView sums, const TilePlace& place) {
  // Copies, since the compiler must assume that a vector store changes anything in memory.
  const Epilogue epilogue = operands.epilogue;
  const size_t rows = place.rows;
  const size_t c_stride = operands.c_stride;
  float* const c = operands.c + place.row * c_stride + place.column;

  ForEachVector(place.columns, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    const size_t column = place.column + first;
    // Only minus zero leaves every sum as it is, as a tile that skips this function does.
    const Floats bias =
        epilogue.bias != nullptr ? LoadFirst(epilogue.bias + column, lanes) : Splat(-0.0f);
    const MatrixView addends =
        epilogue.addend.data != nullptr ? epilogue.addend.From(place.row, column) : MatrixView{};
    for (size_t row = 0; row < rows; ++row) {
      Floats result = Activate<kActivation>(
          hn::MulAdd(LoadFloats(sums.At(row, first)), Splat(epilogue.scale), bias));
      if (epilogue.factor != nullptr) {
        const float* factors = epilogue.factor + (place.row + row) * c_stride + column;
        result = hn::Mul(result, LoadFirst(factors, lanes));
      }
      if (epilogue.outer_scale != 1) result = hn::Mul(result, Splat(epilogue.outer_scale));
      if (addends.data != nullptr) {
        const float* from = addends.At(row, 0);
        const Floats addend = addends.column_stride == 0 ? Splat(*from) : LoadFirst(from, lanes);
        result = hn::MulAdd(addend, Splat(epilogue.addend_scale), result);
      }
      if constexpr (kActivation == Activation::kClipAfterAddend) {
        result = AtMost(AtLeast(result, Splat(epilogue.lowest)), Splat(epilogue.highest));
      }
      StoreFirst(result, c + row * c_stride + first, lanes);
    }
  });
}

void FinishAnyTile(const GemmOperands& operands, MatrixView sums, const TilePlace& place) {
  switch (operands.epilogue.activation) {
    case Activation::kNone: return FinishTile<Activation::kNone>(operands, sums, place);
    case Activation::kRelu: return FinishTile<Activation::kRelu>(operands, sums, place);
    case Activation::kGelu: return FinishTile<Activation::kGelu>(operands, sums, place);
    case Activation::kGeluTanh: return FinishTile<Activation::kGeluTanh>(operands, sums, place);
    case Activation::kSilu: return FinishTile<Activation::kSilu>(operands, sums, place);
    case Activation::kTanh: return FinishTile<Activation::kTanh>(operands, sums, place);
    case Activation::kClipAfterAddend:
      return FinishTile<Activation::kClipAfterAddend>(operands, sums, place);
  }
}

HWY_INLINE GemmPiece PieceAt(const float* packed, const GemmBlock& block, size_t step,
                             size_t column) {
  const size_t columns = std::min(kPanelColumns, block.sizes.columns - column);
  return {packed + column * block.sizes.depth + step * RoundUp(columns, kLanes), step,
          std::min(block.depth_block, block.sizes.depth - step), column, columns};
}

// The piece that this thread will most likely read next, in this block or the one after it.
HWY_INLINE GemmPiece PieceAfter(const float* packed, const GemmBlock& block,
                                const GemmPiece& piece) {
  const size_t column = piece.column + piece.columns;
  const size_t step = piece.first_step + piece.depth;
  if (column < block.columns.end) return PieceAt(packed, block, piece.first_step, column);
  if (step < block.sizes.depth) return PieceAt(packed, block, step, block.columns.begin);
  if (column < block.sizes.columns) return PieceAt(packed, block, 0, column);
  return block.rows.end < block.sizes.rows ? PieceAt(packed, block, 0, 0) : GemmPiece{};
}

// A first pass writes C at the end of a tile. A later one reads it at the start, so only the next
// tile's rows can still be fetched in time.
HWY_INLINE void AddRowsOfC(const GemmOperands& operands, const GemmBlock& block,
                           const TilePlace& place, bool resume, RowsAhead& rows_ahead) {
  const size_t row = resume ? place.row + place.rows : place.row;
  if (row == block.rows.end) return;
  rows_ahead.Add(operands.c + row * operands.c_stride + place.column, operands.c_stride,
                 std::min(place.rows, block.rows.end - row));
}

void MultiplyPiece(const GemmOperands& operands, const GemmBlock& block, const GemmPiece& piece,
                   std::span<const float> next) {
  const MatrixView& addend = operands.epilogue.addend;
  const bool finishes =
      piece.first_step + piece.depth == block.sizes.depth && !operands.epilogue.IsIdentity();
  // The loop stores whole vectors, so a ragged tile is summed on the side.
  const bool ragged = piece.columns % kLanes != 0;
  HWY_ALIGN float spare[kTileRows * kPanelColumns];

  // Tiles are nearly equal in height, because a short one could not keep the multipliers busy.
  const size_t tiles = DivideUp(block.rows.size(), kTileRows);
  const size_t height = block.rows.size() / tiles;
  const size_t taller_tiles = block.rows.size() % tiles;
  ReadAhead read_ahead(next.data(), next.size(), piece.depth / kStepsPerRound * tiles);
  TilePlace place{block.rows.begin, 0, piece.column, piece.columns};
  for (size_t index = 0; index < tiles; ++index, place.row += place.rows) {
    place.rows = height + (index < taller_tiles ? 1 : 0);
    float* c = operands.c + place.row * operands.c_stride + place.column;
    const Tile tile{.a = operands.a + place.row * operands.a_stride + piece.first_step,
                    .a_stride = operands.a_stride,
                    .b = piece.data,
                    .depth = piece.depth,
                    .sums = ragged ? spare : c,
                    .sums_stride = ragged ? kPanelColumns : operands.c_stride,
                    .resume = piece.first_step > 0};
    RowsAhead rows_ahead;
    if (block.read_ahead) {
      AddRowsOfC(operands, block, place, tile.resume, rows_ahead);
      if (finishes && addend.data != nullptr) {
        rows_ahead.Add(addend.At(place.row, place.column), addend.row_stride, place.rows);
      }
    }
    if (ragged && tile.resume) {
      CopyMatrix({c, operands.c_stride}, place.rows, place.columns, spare, kPanelColumns);
    }
    MultiplyTile(place.rows, DivideUp(piece.columns, kLanes), tile, rows_ahead, read_ahead);
    if (finishes) {
      FinishAnyTile(operands, {tile.sums, tile.sums_stride}, place);
    } else if (ragged) {
      FinishAnyTile({.c = operands.c, .c_stride = operands.c_stride}, {spare, kPanelColumns},
                    place);
    }
  }
}

void MultiplyBlock(const GemmOperands& operands, const GemmBlock& whole_block) {
  GemmBlock block = whole_block;
  if (block.rows.size() == 1) {
    block.columns = MultiplyLoneRow<LoadFloats>(operands, block, operands.packed_b,
                                                block.sizes.depth, FinishAnyTile);
  }
  size_t step = 0;
  do {  // Even with no depth, one pass writes the epilogue of zero.
    for (size_t column = block.columns.begin; column < block.columns.end; column += kPanelColumns) {
      const GemmPiece piece = PieceAt(operands.packed_b, block, step, column);
      const GemmPiece next =
          block.read_ahead ? PieceAfter(operands.packed_b, block, piece) : GemmPiece{};
      MultiplyPiece(operands, block, piece,
                    {next.data, next.depth * RoundUp(next.columns, kLanes)});
    }
    step += block.depth_block;
  } while (step < block.sizes.depth);
}

constexpr GemmRoutines kGemmRoutines = {kLanes,        kTileRows,     kPanelColumns, CopyMatrix,
                                        MultiplyBlock, MultiplyPiece, FinishAnyTile};

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gs::cpu {

const GemmRoutines& GemmRoutinesFor(InstructionSet set) { return *GS_DISPATCH(set, kGemmRoutines); }

}  // namespace gs::cpu
#endif
