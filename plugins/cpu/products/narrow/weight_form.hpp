// A constant B of a matrix product, kept in as few bits as hold it exactly.
//
// Narrow weights lie in the float product's panels, but each lane is a 32-bit word that holds
// several steps of one column: eight nibbles or four bytes. So a shift finds a row of the panel,
// and a word is also what an integer dot product takes. Halves lie as floats would. Scales and zero
// points have a row of the panel for each block. The last panel is padded to the full width.
#pragma once

#include <array>

#include "products/gemm.hpp"
#include "products/narrow/stored.hpp"

namespace gs::cpu {

enum class Encoding : uint8_t { kFloat16, kBFloat16, kNibbles, kBytes, kFloat32 };
enum class ZeroPoints : uint8_t { kFixed, kCodes, kFloats };

// A model gives each as an input of its own, so each is packed alone.
enum WeightPart : uint8_t { kWeightElements, kWeightScales, kWeightZeros, kWeightPartCount };
using PackedParts = std::array<const void*, kWeightPartCount>;

constexpr size_t StepsPerWord(Encoding encoding) {
  return std::array<size_t, 5>{2, 2, 8, 4, 1}[static_cast<size_t>(encoding)];
}

// Plain data. A quantised weight is (code - zero) * scale. Packing moves signed codes and their
// zero points up by half the range, so all packed codes are unsigned.
struct WeightForm {
  // It has one block, and zero points of 0.
  WeightForm(InstructionSet target, gs_type type, size_t rows, size_t width);

  // The size is a multiple of StepsPerWord, unless one block covers the depth.
  void UseBlocks(size_t size) { block_words = DivideUp(size, StepsPerWord(encoding)); }
  void CentreZeroPoints() { fixed_zero = encoding == Encoding::kNibbles ? 8 : 128; }

  size_t words() const { return DivideUp(depth, StepsPerWord(encoding)); }
  size_t blocks() const { return DivideUp(words(), block_words); }
  size_t panel_columns() const { return GemmRoutinesFor(set).panel_columns; }
  size_t padded_columns() const { return RoundUp(columns, panel_columns()); }

  // Whole cache lines, so that packed matrices can follow each other.
  size_t PackedBytes(WeightPart part) const;
  // The rows of `from` are steps along the depth, or blocks.
  void Pack(Device& device, WeightPart part, const StoredMatrix& from, void* packed) const;

  // operands.packed_b is not read. With one thread, it stays on its caller. A row's result depends
  // neither on the threads nor on the other rows.
  size_t ScratchCount(size_t rows) const;
  void Multiply(Device& device, const GemmPlan& plan, size_t threads, GemmOperands operands,
                const PackedParts& b, float* scratch) const;

  InstructionSet set;
  Encoding encoding;
  ZeroPoints zero_points = ZeroPoints::kFixed;
  bool rounds_activations = false;  // To int8, with a scale for each block.
  float fixed_zero = 0;
  size_t depth;
  size_t columns;
  size_t block_words;
};

}  // namespace gs::cpu
