// The unit of work of the general kernels. Only the loop over a tile knows the element types.
#pragma once

#include <array>
#include <cstddef>

namespace gs::cpu::general {

inline constexpr size_t kMaxOperands = 3;

// Rows of consecutive elements of a dense tensor, and the matching elements of strided operands.
// The dense tensor is the output, except in a reduction. Offsets and strides count elements.
struct Tile {
  struct Operand {
    void* data;
    ptrdiff_t offset;
    ptrdiff_t row_stride;
    ptrdiff_t column_stride;  // 0 or 1 if the operand is only broadcast.
  };

  template <typename T>
  T* DenseRow(size_t row) const {
    return static_cast<T*>(dense) + first + row * columns;
  }

  template <typename T>
  T* Row(size_t operand, size_t row) const {
    const Operand& source = operands[operand];
    return static_cast<T*>(source.data) + source.offset +
           static_cast<ptrdiff_t>(row) * source.row_stride;
  }

  template <typename T>
  T& At(size_t operand, size_t row, size_t column) const {
    return Row<T>(operand, row)[static_cast<ptrdiff_t>(column) * operands[operand].column_stride];
  }

  void* dense;
  size_t first;
  size_t rows;
  size_t columns;
  std::array<Operand, kMaxOperands> operands;
};

using TileLoop = void(const Tile& tile);

}  // namespace gs::cpu::general
