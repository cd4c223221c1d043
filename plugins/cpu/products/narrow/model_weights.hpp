// Ties a packed matrix to the inputs of a node, which may hold a stack of such matrices.
#pragma once

#include "gearshift/cpp/operator.hpp"
#include "gearshift/deferred.h"
#include "gearshift/ops/checks.hpp"
#include "gearshift/ops/quantisation/block_format.hpp"
#include "products/narrow/weight_form.hpp"

namespace gs::cpu {

// The type that weights are packed in.
constexpr gs_type PackedType(gs_type stored, bool fits_bfloat16) {
  return stored == GS_FLOAT32 && fits_bfloat16 ? GS_BFLOAT16 : stored;
}

struct ModelPart {
  size_t input = kNoInput;
  StoredMatrix stored{};     // With no data.
  size_t matrix_stride = 0;  // From one of the stack to the next.
};

// Plain data.
struct ModelWeights {
  void SetZeroPoints(const ModelPart& part);
  void RequireConstants(Node node) const;

  // Of one matrix. 0 for an input that holds no part.
  size_t PackedBytes(size_t input) const;
  // Leaves `out` alone for such an input.
  void Describe(size_t input, size_t matrix_count, gs_weight_form& out) const;
  // `data` is the whole input, at any alignment.
  void Pack(Device& device, size_t input, const void* data, size_t matrix, void* packed) const;
  // What Describe asked for. It leaves `packed` alone for an input that holds no part.
  void PackAll(const Launch& launch, size_t input, size_t matrix_count, void* packed) const;

  // For a launch whose inputs are packed, each matrix after the one before.
  PackedParts PackedIn(const Launch& launch, size_t matrix) const;

  WeightForm form;
  std::array<ModelPart, kWeightPartCount> parts{};
  bool is_read_in_pieces = false;  // Its one part holds column after column, in whole bytes.

 private:
  WeightPart PartIn(size_t input) const;
  void PackPieces(Device& device, const gs_deferred& from, size_t matrix_count,
                  std::byte* packed) const;
};

// Of an input that holds one or more matrices as a checkpoint does: each column's `depth` weights
// in a row of blocks.
ModelWeights BlockWeights(InstructionSet set, size_t input, const BlockFormat& format, size_t depth,
                          size_t columns);

}  // namespace gs::cpu
