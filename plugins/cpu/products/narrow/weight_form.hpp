// A constant B of a matrix product, kept in as few bits as hold it exactly.
//
// It lies in the float product's panels, a column to a lane. Along the depth, a format packs a
// group of steps together, and a block of groups shares a scale.
#pragma once

#include <array>

#include "gearshift/ops/quantisation/block_format.hpp"
#include "products/gemm.hpp"
#include "products/narrow/stored.hpp"

namespace gs::cpu {

// Stands for the type of weights in any quantised BlockFormat.
inline constexpr gs_type kQuantisedBlocks = -1;

enum class ZeroPoints : uint8_t { kFixed, kCodes, kFloats };

// A model gives each as an input of its own, so each is packed alone.
enum WeightPart : uint8_t { kWeightElements, kWeightScales, kWeightZeros, kWeightPartCount };
using PackedParts = std::array<const void*, kWeightPartCount>;

// Plain data. A quantised weight is (code - zero) * scale. Packing moves signed codes and their
// zero points up by half the range, so all packed codes are unsigned.
struct WeightForm {
  // It has one block, and zero points of 0.
  WeightForm(InstructionSet target, gs_type stored, size_t rows, size_t width);

  // The size is whole groups, unless one block covers the depth.
  void UseBlocks(size_t size) { block_groups = DivideUp(size, group_steps); }
  void CentreZeroPoints() { fixed_zero = static_cast<float>(1U << (BitsOf(type) - 1)); }

  size_t groups() const { return DivideUp(depth, group_steps); }
  size_t blocks() const { return DivideUp(groups(), block_groups); }
  size_t panel_columns() const { return tile.columns; }
  size_t padded_columns() const { return RoundUp(columns, panel_columns()); }

  // The rows of a part are steps along the depth, or blocks.
  size_t RowsOf(WeightPart part) const { return part == kWeightElements ? depth : blocks(); }
  // Whole cache lines, so that packed matrices can follow each other.
  size_t PackedBytes(WeightPart part) const;
  void Pack(Device& device, WeightPart part, const StoredMatrix& from, void* packed) const;

  GemmPlan Plan(const Device& device, size_t rows, size_t threads) const {
    return {device, {rows, depth, columns}, threads, tile};
  }

  // operands.packed_b is not read. With one thread, it stays on its caller.
  size_t ScratchCount(size_t rows) const;
  void Multiply(Device& device, const GemmPlan& plan, size_t threads, const GemmOperands& operands,
                const PackedParts& b, float* scratch) const;

  // Its two steps. One A may serve several matrices of this form.
  void PrepareRows(Device& device, size_t threads, MatrixView a, size_t rows, float* scratch) const;
  void MultiplyBlock(const GemmOperands& operands, const PackedParts& b, float* scratch,
                     const GemmBlock& block) const;

  // Widens the `depth` weights of one column, of a matrix that was stored in a BlockFormat.
  void ReadColumn(const PackedParts& b, size_t column, float* to) const;

  InstructionSet set;
  gs_type type;
  uint8_t format;          // Its row in the table.
  BlockType block_type{};  // Of quantised blocks.
  ZeroPoints zero_points = ZeroPoints::kFixed;
  bool rounds_activations = false;  // To int8, with a scale for each block.
  float fixed_zero = 0;
  size_t depth;
  size_t columns;
  size_t group_steps;
  size_t block_groups;
  TileShape tile;
};

}  // namespace gs::cpu
