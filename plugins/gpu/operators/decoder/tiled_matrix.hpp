// A matrix in any block format, as kernels/decoder/tiling.cl lays it out on the device.
#pragma once

#include <span>
#include <vector>

#include "gearshift/ops/quantisation/block_format.hpp"
#include "operators/operator.hpp"

namespace gs::gpu {

class TiledMatrix {
 public:
  static constexpr size_t kTileRows = 16;
  static constexpr size_t kStepDepth = 64;

  // The shape ends with the rows and the depth. Declines a matrix that 32 bits cannot index.
  TiledMatrix(const BlockFormat& format, const gs_shape& in_weights, bool is_gated = false);

  size_t rows() const { return rows_; }
  size_t depth() const { return depth_; }
  size_t tiles() const { return DivideUp(rows_, kTileRows); }
  size_t steps() const { return DivideUp(depth_, kStepDepth); }
  bool is_gated() const { return is_gated_; }
  const BlockFormat& format() const { return format_; }

  size_t Bits() const;
  size_t StepBytes() const;
  size_t TileBytes() const;
  size_t PackedBytes() const { return tiles() * TileBytes(); }

  // What step.cl needs to know.
  std::vector<Constant> Constants() const;

  // These two are of `count` matrices that follow each other.
  void Describe(size_t count, gs_weight_form& form) const;
  void Pack(const Launch& launch, size_t input, size_t first_matrix, size_t count,
            gs_memory target) const;

 private:
  BlockFormat format_;
  size_t rows_;
  size_t depth_;
  bool is_gated_;
};

}  // namespace gs::gpu
