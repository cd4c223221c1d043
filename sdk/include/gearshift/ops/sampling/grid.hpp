// GridSample and AffineGrid.
#pragma once

#include "gearshift/ops/sampling/interpolation.hpp"
#include "gearshift/ops/shape_inputs.hpp"

namespace gs::ops {

// True if -1 and 1 are the centres of the outer pixels, and not their edges.
inline bool AlignsCorners(Attributes given) { return given.Flag("align_corners"); }

struct GridSample {
  enum Input : size_t { kX, kGrid };
  enum class Padding : uint8_t { kZeros, kBorder, kReflection };

  explicit GridSample(Attributes given)
      : interpolation(ReadInterpolation(given)),
        padding(given.Choice<Padding>("padding_mode", {"zeros", "border", "reflection"},
                                      GS_UNSUPPORTED)),
        aligns_corners(AlignsCorners(given)) {}

  static void Check(Node node) { RequireArity(node, 2); }

  static void Infer(Node node) {
    const gs_tensor& x = TypedInput(node, kX, kAllTypes);
    const gs_shape& grid = TypedInput(node, kGrid, kFloats).shape;
    Require(x.shape.rank >= 3, "shape ", x.shape, " has no spatial axis");
    gs_shape wanted = UnknownShape(x.shape.rank);
    wanted.sizes[0] = x.shape.sizes[0];
    wanted.sizes[wanted.rank - 1] = static_cast<int64_t>(wanted.rank) - 2;
    RequireShape("the grid", grid, wanted);
    gs_shape y = x.shape;
    std::copy_n(grid.sizes + 1, y.rank - 2, y.sizes + 2);
    node.SetOutput(0, x.type, y);
  }

  Interpolation interpolation;
  Padding padding;
  bool aligns_corners;

 private:
  static Interpolation ReadInterpolation(Attributes given) {
    using enum Interpolation;
    return std::array{kLinear, kLinear, kNearest, kCubic, kCubic}[given.Choice<size_t>(
        "mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"}, GS_UNSUPPORTED)];
  }
};

struct AffineGrid {
  enum Input : size_t { kTheta, kSize };
  static constexpr uint64_t kValueInputs = Inputs({kSize});

  explicit AffineGrid(Attributes given) : aligns_corners(AlignsCorners(given)) {}

  static void Check(Node node) { RequireArity(node, 2); }

  static void Infer(Node node) {
    const gs_tensor& theta = TypedInput(node, kTheta, kFloats);
    const gs_shape size = ShapeFromInput(node, kSize);
    Require(size.rank == 4 || size.rank == 5, "size is ", size, ", but needs 4 or 5 entries");
    const int64_t axes = static_cast<int64_t>(size.rank) - 2;
    RequireShape("theta", theta.shape, MakeShape({size.sizes[0], axes, axes + 1}));
    gs_shape y = SubShape(size, 1, size.rank);
    y.sizes[0] = size.sizes[0];
    Append(y, axes);
    node.SetOutput(0, theta.type, y);
  }

  bool aligns_corners;
};

}  // namespace gs::ops
