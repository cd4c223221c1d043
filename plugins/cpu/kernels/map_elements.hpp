// Makes a tile's loop out of a function of single elements.
#pragma once

#include <type_traits>
#include <utility>

#include "kernels/tile.hpp"

namespace gs::cpu::general {

// Rows go in blocks of a fixed size, which the compiler puts on the vectors that every processor
// has.
inline constexpr size_t kMappedAtOnce = 32;

// A row of an operand, block after block.
template <typename T>
class OperandBlocks {
 public:
  OperandBlocks(const Tile& tile, size_t operand, size_t row)
      : row_(tile.Row<T>(operand, row)), repeats_(tile.operands[operand].column_stride == 0) {
    if (repeats_ && tile.columns >= kMappedAtOnce) repeated_.fill(*row_);
  }

  const T* BlockAt(size_t column) const { return repeats_ ? repeated_.data() : row_ + column; }
  T At(size_t column) const { return row_[repeats_ ? 0 : column]; }

 private:
  const T* row_;
  bool repeats_;
  std::array<T, kMappedAtOnce> repeated_;
};

// The output may be one of the operands, but may not overlap it in any other way.
template <typename Function, typename Output, typename... Inputs>
void MapBlock(Output* output, const Inputs*... inputs) {
#ifndef __clang__
#pragma GCC ivdep
#endif
  for (size_t i = 0; i < kMappedAtOnce; ++i) output[i] = Function{}(inputs[i]...);
}

template <typename Function, typename Output, typename... Inputs>
void MapRow(Output* output, size_t columns, const OperandBlocks<Inputs>&... operands) {
  size_t column = 0;
  for (; column + kMappedAtOnce <= columns; column += kMappedAtOnce) {
    MapBlock<Function>(output + column, operands.BlockAt(column)...);
  }
  for (; column < columns; ++column) output[column] = Function{}(operands.At(column)...);
}

template <typename Function, typename... Inputs>
void MapElements(const Tile& shared_tile) {
  const Tile tile = shared_tile;  // Unlike the caller's, this one cannot alias the output.
  using Output = std::invoke_result_t<Function, Inputs...>;
  [&]<size_t... kOperands>(std::index_sequence<kOperands...>) {
    for (size_t row = 0; row < tile.rows; ++row) {
      MapRow<Function>(tile.DenseRow<Output>(row), tile.columns,
                       OperandBlocks<Inputs>(tile, kOperands, row)...);
    }
  }(std::index_sequence_for<Inputs...>{});
}

}  // namespace gs::cpu::general
