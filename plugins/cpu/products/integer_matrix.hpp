// The exact product of two matrices of bytes, of which the right one is packed.
#pragma once

#include "products/narrow/routines.hpp"

namespace gs::cpu {

// The left matrix, which is dense.
struct LeftBytes {
  const uint8_t* data;
  gs_type type;
  int32_t zero;
};

// Plain data. Packed, B is its panels, the sum of each column, and a last word that says how far
// the codes were lowered, or is -1 if they are not narrow.
class IntegerMatrix {
 public:
  // Of a tensor that holds one or more of them.
  IntegerMatrix(InstructionSet set, const gs_tensor& b);

  const WeightForm& form() const { return form_; }
  size_t word_count() const { return sums_offset() + form_.padded_columns() + 1; }

  void Pack(Device& device, const gs_tensor& b, size_t matrix, void* packed) const;

  // What IntegerOperands::b_zeros holds for a zero point of B.
  int32_t PackedZero(float zero) const;

  // The caller gives the operands' b, b_zeros, scales and output. The scratch counts floats.
  size_t ScratchCount(size_t rows) const { return rows * (RowStride() / sizeof(float) + 1); }
  void Multiply(Device& device, const GemmPlan& plan, const LeftBytes& a, IntegerOperands operands,
                float* scratch) const;

 private:
  size_t sums_offset() const { return form_.PackedBytes(kWeightElements) / sizeof(uint32_t); }
  // An odd number of cache lines, so that the rows of a tile do not compete for one cache set.
  size_t RowStride() const {
    return (DivideUp(form_.depth, kCacheLineBytes) | 1) * kCacheLineBytes;
  }

  WeightForm form_;
};

}  // namespace gs::cpu
