// One way of keeping weights, as one instruction set packs and multiplies them.
#pragma once

#include "products/narrow/routines.hpp"

namespace gs::cpu {

struct WeightFormat {
  size_t group_steps;  // Along the depth, that are packed together.
  size_t (*packed_bytes)(const WeightForm& form, WeightPart part);
  // The columns start with a panel. `from` and `packed` are of the whole matrix.
  void (*pack)(const WeightForm& form, WeightPart part, const StoredMatrix& from, Interval columns,
               void* packed);
  // Gives the bits that the float32 product gives for the unpacked weights. Null if activations are
  // always rounded.
  void (*multiply)(const WeightForm& form, const GemmOperands& operands, const PackedParts& b,
                   const GemmBlock& block);
  // With integer dot products. Null unless the weights are codes.
  void (*multiply_rounded)(const WeightForm& form, RoundedRows a, const GemmOperands& operands,
                           const PackedParts& b, const GemmBlock& block);
  // Null unless a BlockFormat is packed this way.
  void (*read_column)(const WeightForm& form, const PackedParts& b, size_t column, float* to);
  // These are empty unless it has loops of its own.
  void (*round_row)(const WeightForm& form, const float* row, RoundedRows to);
  TileShape tile;
};

// A format is known by its row in the table. Weights of a type that has none are declined.
uint8_t FindWeightFormat(gs_type stored);
const WeightFormat& WeightFormatAt(uint8_t row, InstructionSet set);

}  // namespace gs::cpu
