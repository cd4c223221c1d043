// MaxUnpool and Col2Im, which undo a window.
#pragma once

#include "gearshift/ops/shape_inputs.hpp"
#include "gearshift/ops/windows/window_rule.hpp"

namespace gs::ops {

struct MaxUnpool {
  enum Input : size_t { kX, kIndices, kShape };
  static constexpr uint64_t kValueInputs = Inputs({kShape});

  explicit MaxUnpool(Attributes given)
      : layout(given), window(given, {.dilations = false, .auto_pad = false}) {}

  static void Check(Node node) { RequireArity(node, 2, 1); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kX, kFloats);
    const gs_tensor& indices = node.input(kIndices);
    Require(indices.type == GS_INT64 && std::ranges::equal(indices.shape, x.shape, MayBeEqual),
            "the indices are ", TypeName(indices.type), indices.shape, ", but must be int64",
            x.shape);
    const Window placed = window.Under(layout.Extent(x.shape), window.kernel());
    gs_shape y =
        layout.Shape(x.shape.sizes[0], x.shape.sizes[1], placed.Sizes(&WindowAxis::pixels));
    if (node.HasInput(kShape)) y = ShapeFromInput(node, kShape);
    Require(y.rank == x.shape.rank, "output_shape is ", y, ", but the input is ", x.shape);
    node.SetOutput(0, x.type, y);
  }

  ImageLayout layout;
  WindowRule window;
};

struct Col2Im {
  enum Input : size_t { kColumns, kExtent, kBlock };
  static constexpr uint64_t kValueInputs = Inputs({kExtent, kBlock});

  explicit Col2Im(Attributes given) : window(given, {.kernel = false, .auto_pad = false}) {}

  static void Check(Node node) { RequireArity(node, 3); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kColumns, kAllTypes);
    Require(x.shape.rank == 3, "the columns have shape ", x.shape, ", but need three axes");
    const gs_shape extent = ShapeFromInput(node, kExtent);
    const gs_shape block = ShapeFromInput(node, kBlock);
    const Window placed = window.Over(extent, block);
    int64_t channels = GS_UNKNOWN_SIZE;
    if (IsStatic(x.shape) && IsStatic(extent) && IsStatic(block)) {
      const int64_t taps = SizeProduct(block).size();
      const int64_t places = SizeProduct(placed.Sizes(&WindowAxis::places)).size();
      Require(x.shape.sizes[1] % taps == 0 && x.shape.sizes[2] == places, "columns of ", x.shape,
              " do not hold ", places, " blocks of ", block);
      channels = x.shape.sizes[1] / taps;
    }
    node.SetOutput(0, x.type, ImageLayout(node).Shape(x.shape.sizes[0], channels, extent));
  }

  WindowRule window;
};

}  // namespace gs::ops
