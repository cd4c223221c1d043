// The vector loops that round floats to bytes, and that multiply two matrices of bytes.
#pragma once

#include <span>

#include "products/narrow/weight_form.hpp"

namespace gs::cpu {

// Rows of A as int8. Each has its codes, padded with zeros, then a BlockSummary for each block.
class RoundedRows {
 public:
  struct BlockSummary {
    float scale;
    float code_sum;
  };

  RoundedRows(const WeightForm& form, float* scratch)
      : first_(scratch), code_count_(CodeCount(form)), row_count_(RowCount(form)) {}

  // In floats.
  static size_t RowCount(const WeightForm& form) {
    return RoundUp(CodeCount(form) + 2 * form.blocks(), kCacheLineBytes / sizeof(float));
  }

  RoundedRows From(size_t row) const {
    RoundedRows rest = *this;
    rest.first_ += row * row_count_;
    return rest;
  }

  size_t stride_bytes() const { return row_count_ * sizeof(float); }
  int8_t* codes() const { return reinterpret_cast<int8_t*>(first_); }
  BlockSummary* summaries() const { return reinterpret_cast<BlockSummary*>(first_ + code_count_); }

 private:
  static size_t CodeCount(const WeightForm& form) {
    return RoundUp(form.depth, kCacheLineBytes) / sizeof(float);
  }

  float* first_;
  size_t code_count_;
  size_t row_count_;
};

// The sum of (a - a_zero) * (b - b_zero), exact modulo 2^32. Arrays by column cover whole panels.
struct IntegerOperands {
  const int8_t* a;  // Each row is padded with zeros to whole words.
  size_t a_stride;
  int32_t a_zero;
  const int32_t* row_sums;  // Of a - a_zero.
  const void* b;            // In the format of bytes.
  bool b_is_narrow;         // No code is above 128.
  int32_t b_lowered_by;     // b_zeros do not have this taken off yet.
  const int32_t* column_sums;
  const int32_t* b_zeros;
  const float* scales;  // If null, C takes the sums as int32, and there is no epilogue.
  GemmOperands output;
};

// round(x / scale) + zero, kept within the range of an integer type.
struct Rounding {
  float scale;
  float zero;
  float lowest;
  float highest;
};

// For a type of 8 or 16 bits.
inline Rounding RoundingTo(gs_type type, float scale, float zero) {
  const auto count = static_cast<float>(1 << BitsOf(type));
  const float lowest = type == GS_INT8 || type == GS_INT16 ? -count / 2 : 0;
  return {scale, zero, lowest, lowest + count - 1};
}

struct ValueRange {
  float lowest;
  float highest;
};

struct IntegerRoutines {
  void (*round_row)(const WeightForm& form, const float* row, RoundedRows to);
  void (*multiply)(InstructionSet set, const IntegerOperands& operands, const GemmBlock& block);
  // Writes each byte xor `flip`, and returns their sum as int8.
  int32_t (*copy_row)(const uint8_t* row, size_t length, uint8_t flip, int8_t* to);
  // It takes in zero, and passes over NaN.
  ValueRange (*find_range)(std::span<const float> values);
  // For int8 or uint8. NaN gives the lowest.
  void (*round_to_bytes)(std::span<const float> values, Rounding rounding, uint8_t* to);
};

const IntegerRoutines& IntegerRoutinesFor(InstructionSet set);

}  // namespace gs::cpu
