// Vector loops that reduce along one axis and then rewrite it: norms and softmax.
#pragma once

#include <cstddef>

#include "gemm/matrix.hpp"
#include "interval.hpp"
#include "simd/instruction_set.hpp"

namespace gs::cpu {

// The least number of elements that these loops make worth another thread's while.
inline constexpr size_t kRowElementsPerThread = size_t{1} << 13;

struct NormOperands {
  const float* x;
  float* y;
  size_t length;
  MatrixView scale;
  MatrixView bias;  // Optional, as are the next two.
  float* mean;      // One for each row.
  float* inverse_deviation;
  float epsilon;
  bool centered;  // Without, the mean is taken as zero, which gives the root mean square.
};

// x and y are [outer, length, inner], and the middle axis is normalized.
struct SoftmaxOperands {
  const float* x;
  float* y;
  size_t length;
  size_t inner;
  bool logarithm;
};

// Rows of attention scores, padded to whole vectors.
struct ScoreRows {
  float* scores;
  size_t stride;
  size_t rows;
  size_t length;
  float scale;
  MatrixView mask;  // Optional. Its column stride is 1 or 0.
};

struct RowRoutines {
  void (*normalize)(const NormOperands& operands, Interval rows);
  // A line is one of the outer * inner runs along the middle axis.
  void (*softmax)(const SoftmaxOperands& operands, Interval lines);
  // Leaves softmax(scale * scores + mask) in place, except that each row is still to be multiplied
  // by its factor. That is cheaper after the product with the values.
  void (*weigh_scores)(const ScoreRows& rows, float* factors);
  // Multiplies each row by its factor, on the way to a strided place.
  void (*scale_rows)(MatrixView from, size_t rows, size_t columns, const float* factors, float* to,
                     size_t to_row_stride, size_t to_column_stride);
};

const RowRoutines& RowRoutinesFor(InstructionSet set);

}  // namespace gs::cpu
