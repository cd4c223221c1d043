// Winograd's F(2x2, 3x3). Each tile of two by two results comes from sixteen products in place of
// thirty-six. Its transforms only add and halve, so it rounds about as the plain sum does.
#pragma once

#include "kernels/windows/convolution.hpp"

namespace gs::cpu {

// Plain data, for one size of input.
class Winograd {
 public:
  static constexpr size_t kPlanes = 16;  // Each is a matrix product of its own.

  // 0 for filters that would gain nothing. The window must step by one pixel, and have no gaps.
  static size_t PackedCount(const Filters& filters, const gs_shape& weights);
  static void Pack(Device& device, const Filters& filters, const float* weights, float* packed);

  Winograd(const Device& device, const Filters& filters, const Window& window, size_t batch);

  // With few tiles, it would wait for its larger filters.
  bool pays() const;
  size_t scratch_count() const { return (shares_strips_ ? threads_ : 1) * strip_count(); }

  // False if a result is not finite. It may then be NaN where the plain sum is infinite.
  bool Run(Device& device, const ConvolutionOperands& operands) const;

 private:
  struct TileCorner {
    int64_t image;
    int64_t row;
    int64_t column;
  };

  TileCorner CornerOf(size_t tile) const;
  size_t strip_count() const { return kPlanes * (patch_plane_ + sum_plane_) + patch_stride_; }
  bool RunStrip(Device& device, const ConvolutionOperands& operands, Interval tiles,
                float* scratch) const;
  void TransformPatch(const float* x, size_t tile, const float* zeros, float* to) const;
  bool FinishTile(const ConvolutionOperands& operands, size_t tile, const float* sums) const;

  Filters filters_;
  WindowAxis rows_;
  WindowAxis columns_;
  size_t tile_rows_;
  size_t tile_columns_;
  size_t tiles_;
  size_t threads_;
  size_t strips_;
  bool shares_strips_;  // Threads take whole strips, instead of planes of each.
  size_t patch_stride_;
  size_t sum_stride_;
  size_t patch_plane_;
  size_t sum_plane_;
};

}  // namespace gs::cpu
