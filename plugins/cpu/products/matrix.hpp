// Matrices that are read where they lie.
#pragma once

#include <cstddef>

namespace gs::cpu {

// Strides count elements. A stride of zero repeats one row or column.
struct MatrixView {
  const float* data = nullptr;
  size_t row_stride = 0;
  size_t column_stride = 1;

  // A dense matrix that is stored as [rows, columns], or as [columns, rows] if transposed.
  static MatrixView Dense(const float* data, size_t rows, size_t columns, bool transposed) {
    return transposed ? MatrixView{data, 1, rows} : MatrixView{data, columns, 1};
  }

  const float* At(size_t row, size_t column) const {
    return data + row * row_stride + column * column_stride;
  }
  MatrixView From(size_t row, size_t column) const {
    return {At(row, column), row_stride, column_stride};
  }
};

}  // namespace gs::cpu
