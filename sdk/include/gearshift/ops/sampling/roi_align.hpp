// RoiAlign.
#pragma once

#include "gearshift/ops/checks.hpp"

namespace gs::ops {

struct RoiAlign {
  enum Input : size_t { kX, kRegions, kImages };

  explicit RoiAlign(Attributes given)
      : height(given.Int("output_height", 1)),
        width(given.Int("output_width", 1)),
        samples(given.Int("sampling_ratio", 0)),
        scale(given.Float("spatial_scale", 1)),
        takes_largest(given.Choice<bool>("mode", {"avg", "max"}, GS_UNSUPPORTED)),
        is_shifted(!given.Choice<bool>("coordinate_transformation_mode",
                                       {"half_pixel", "output_half_pixel"}, GS_UNSUPPORTED) &&
                   given.opset() >= 16) {}

  void Check(Node node) const {
    RequireArity(node, 3);
    Require(height > 0 && width > 0, "the output's size is ", height, " by ", width);
    Require(samples >= 0, "sampling_ratio is negative");
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kX, kFloats);
    const gs_shape& regions = InputLike(node, kRegions, x).shape;
    RequireShape("the image", x.shape, UnknownShape(4));
    Require(node.input(kImages).type == GS_INT64, "batch_indices must be int64");
    RequireShape("rois", regions, MakeShape({GS_UNKNOWN_SIZE, 4}));
    RequireShape("batch_indices", node.input(kImages).shape, MakeShape({regions.sizes[0]}));
    node.SetOutput(0, x.type, MakeShape({regions.sizes[0], x.shape.sizes[1], height, width}));
  }

  int64_t height;
  int64_t width;
  int64_t samples;  // Across a bin. 0: one for each pixel.
  float scale;
  bool takes_largest;
  bool is_shifted;  // By half a pixel.
};

}  // namespace gs::ops
