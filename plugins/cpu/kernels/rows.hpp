// Vector loops that rewrite a row: norms, softmax and activations.
#pragma once

#include <cstddef>
#include <span>

#include "interval.hpp"
#include "products/matrix.hpp"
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
  // Optional. Its rows, which repeat, and its own optional bias are first added to x.
  const float* skip;
  size_t skip_rows;
  const float* skip_bias;
  float* sum;  // Optional.
};

// x and y are [outer, length, inner], and the middle axis is normalized.
struct SoftmaxOperands {
  const float* x;
  float* y;
  size_t length;
  size_t inner;
  bool logarithm;
};

enum class Curve { kGelu, kGeluTanh, kSwish };

// y = curve(x + bias) * factors
struct ActivationRow {
  Curve curve;
  float alpha;  // Swish is x * sigmoid(alpha * x).
  const float* x;
  const float* bias;  // Optional, as is the next.
  const float* factors;
  float* y;
  size_t length;
};

struct Moments {
  double mean;
  double variance;
};

// Some channels of one image whose channels come last. Each is normalized over the pixels.
struct ColumnNorm {
  const float* x;
  float* y;
  size_t pixels;
  size_t stride;
  size_t channels;
  const float* scale;
  const float* bias;
  float epsilon;
};

// x is [length, stride], of which the first columns are searched. A NaN wins, as in NumPy.
struct ExtremeSearch {
  const float* x;
  size_t length;  // Below 2^31.
  size_t stride;
  size_t columns;
  bool finds_largest;
  bool prefers_last;
  int64_t* places;
};

// A list of them ends early at a weight of zero.
struct WeightedPixel {
  uint32_t pixel;
  float weight;
};

struct RowRoutines {
  void (*normalize)(const NormOperands& operands, Interval rows);
  // A line is one of the outer * inner runs along the middle axis.
  void (*softmax)(const SoftmaxOperands& operands, Interval lines);
  void (*activate)(const ActivationRow& row);
  float (*log_sum_exp)(const float* x, size_t length);
  // The place of the first element that is NaN or above the bound, or else the length.
  size_t (*find_above)(const float* x, size_t length, float bound);
  Moments (*moments)(const float* x, size_t length);
  // y = (x - mean) * factor + bias
  void (*rescale)(const float* x, float* y, size_t length, float mean, float factor, float bias);
  void (*normalize_columns)(const ColumnNorm& norm);
  // Row p of y is the sum of the rows of x that the p-th list of `taps` weighs. x starts at that
  // pixel.
  void (*blend_rows)(const float* x, std::span<const WeightedPixel> lists, size_t first_pixel,
                     size_t taps, size_t length, float* y);
  // Each line of y takes the listed pixels of x's, which are of any type of 32 bits.
  void (*spread_columns)(const float* x, size_t lines, size_t pixels,
                         std::span<const WeightedPixel> list, float* y);
  void (*find_extremes)(const ExtremeSearch& search);
};

const RowRoutines& RowRoutinesFor(InstructionSet set);

}  // namespace gs::cpu
