// Shapes of the operators that slide a window: convolutions, pools, and those that undo them.
#include "gearshift/cpp/window_rules.hpp"
#include "operators/builtin.hpp"
#include "operators/checks.hpp"

namespace gs::lowering {
namespace {

constexpr TypeSet kQuantisedPixels{TypeBits({GS_INT8, GS_UINT8}), "int8 or uint8"};
constexpr TypeSet kComparablePixels{kFloats.bits | kQuantisedPixels.bits,
                                    "a floating-point type, int8 or uint8"};

// What all convolutions share.
struct FilterRule {
  explicit FilterRule(Node node) : layout(node), window(node), groups(node.Int("group", 1)) {
    Require(groups > 0 && groups <= INT32_MAX, "group is ", groups);
  }

  gs_shape Kernel(const gs_shape& x, const gs_shape& w) const {
    Require(w.rank == x.rank && w.rank >= 3, "weights of ", w, " do not fit an image of ", x);
    Require(w.sizes[0] < 0 || w.sizes[0] % groups == 0, "weights of ", w, " do not divide into ",
            groups, " groups");
    return SubShape(w, 2, w.rank);
  }

  int64_t InAllGroups(int64_t size) const {
    if (groups == 1) return size;
    RequireSupport(size <= INT32_MAX, "a group has ", size, " channels");
    return size < 0 ? GS_UNKNOWN_SIZE : size * groups;
  }

  void RequireChannels(const gs_shape& x, int64_t wanted) const {
    Require(MayBeEqual(layout.Channels(x), wanted), "the image has ", layout.Channels(x),
            " channels, but the weights are for ", wanted);
  }

  gs_shape Convolved(const gs_shape& x, const gs_shape& w) const {
    const Window placed = window.Over(layout.Extent(x), Kernel(x, w));
    RequireChannels(x, InAllGroups(w.sizes[1]));
    return layout.Shape(x.sizes[0], w.sizes[0], placed.Sizes(&WindowAxis::places));
  }

  ImageLayout layout;
  WindowRule window;
  int64_t groups;
};

void RequireFilterBias(Node node, size_t input, gs_type type, int64_t channels) {
  if (!node.HasInput(input)) return;
  const gs_tensor& bias = node.input(input);
  Require(bias.type == type && bias.shape.rank == 1 && MayBeEqual(bias.shape.sizes[0], channels),
          "the bias is ", TypeName(bias.type), bias.shape, ", but must be ", TypeName(type),
          MakeShape({channels}));
}

// Conv, and ChannelsLastConv with its residual.
struct Convolve : FilterRule {
  explicit Convolve(Node node) : FilterRule(node) {
    RequireArity(node, 2, layout.channels_last() ? 2 : 1);
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kFloats);
    const gs_shape y = Convolved(x.shape, InputLike(node, 1, x).shape);
    RequireFilterBias(node, 2, x.type, layout.Channels(y));
    node.SetOutput(0, x.type, node.HasInput(3) ? Broadcast(y, InputLike(node, 3, x).shape) : y);
  }
};

struct ConvolveTransposed : FilterRule {
  explicit ConvolveTransposed(Node node) : FilterRule(node) { RequireArity(node, 2, 1); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kFloats);
    const gs_shape& w = InputLike(node, 1, x).shape;
    const Window placed = window.Under(layout.Extent(x.shape), Kernel(x.shape, w));
    RequireChannels(x.shape, w.sizes[0]);
    const int64_t channels = InAllGroups(w.sizes[1]);
    RequireFilterBias(node, 2, x.type, channels);
    node.SetOutput(0, x.type,
                   layout.Shape(x.shape.sizes[0], channels, placed.Sizes(&WindowAxis::pixels)));
  }
};

// A scale or zero point: one for the tensor, or one for each of its channels.
void RequireFilterParameter(Node node, size_t input, gs_type type, int64_t channels = 1) {
  if (!node.HasInput(input)) return;
  const gs_tensor& tensor = node.input(input);
  const int64_t count = SizeFromEnd(tensor.shape, 1);
  Require(tensor.type == type, "input ", input, " is ", TypeName(tensor.type), ", but must be ",
          TypeName(type));
  Require(tensor.shape.rank <= 1 && (count == 1 || MayBeEqual(count, channels)), "input ", input,
          " has shape ", tensor.shape, ", but must hold one element",
          channels == 1 ? "" : ", or one for each filter");
}

struct ConvolveIntegers : FilterRule {
  explicit ConvolveIntegers(Node node) : FilterRule(node) { RequireArity(node, 2, 2); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kQuantisedPixels);
    const gs_tensor& w = TypedInput(node, 1, kQuantisedPixels);
    const gs_shape y = Convolved(x.shape, w.shape);
    RequireFilterParameter(node, 2, x.type);
    RequireFilterParameter(node, 3, w.type, y.sizes[1]);
    node.SetOutput(0, GS_INT32, y);
  }
};

struct ConvolveQuantised : FilterRule {
  explicit ConvolveQuantised(Node node) : FilterRule(node) { RequireArity(node, 8, 1); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kQuantisedPixels);
    const gs_tensor& w = TypedInput(node, 3, kQuantisedPixels);
    const gs_type type = TypedInput(node, 7, kQuantisedPixels).type;
    const gs_shape y = Convolved(x.shape, w.shape);
    RequireFilterParameter(node, 1, GS_FLOAT32);
    RequireFilterParameter(node, 2, x.type);
    RequireFilterParameter(node, 4, GS_FLOAT32, y.sizes[1]);
    RequireFilterParameter(node, 5, w.type, y.sizes[1]);
    RequireFilterParameter(node, 6, GS_FLOAT32);
    RequireFilterParameter(node, 7, type);
    RequireFilterBias(node, 8, GS_INT32, y.sizes[1]);
    node.SetOutput(0, type, y);
  }
};

template <const TypeSet& kTypes>
struct PoolWindows {
  explicit PoolWindows(Node node) : layout(node), window(node) {
    RequireArity(node, 1, 0, node.op() == "MaxPool" ? 2 : 1);
    Require(node.Has("kernel_shape"), "attribute kernel_shape is missing");
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kTypes);
    const Window placed = window.Over(layout.Extent(x.shape), window.kernel());
    const gs_shape y =
        layout.Shape(x.shape.sizes[0], layout.Channels(x.shape), placed.Sizes(&WindowAxis::places));
    node.SetOutput(0, x.type, y);
    node.SetOutput(1, GS_INT64, y);
  }

  ImageLayout layout;
  WindowRule window;
};

struct PoolWholeImage {
  explicit PoolWholeImage(Node node) { RequireArity(node, 1); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kFloats);
    gs_shape y = x.shape;
    std::fill_n(y.sizes + 2, ImageLayout(node).Extent(x.shape).rank, 1);
    node.SetOutput(0, x.type, y);
  }
};

struct Unpool {
  explicit Unpool(Node node) : layout(node), window(node) { RequireArity(node, 2, 1); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kFloats);
    const gs_tensor& indices = node.input(1);
    Require(indices.type == GS_INT64 && std::ranges::equal(indices.shape, x.shape, MayBeEqual),
            "the indices are ", TypeName(indices.type), indices.shape, ", but must be int64",
            x.shape);
    const Window placed = window.Under(layout.Extent(x.shape), window.kernel());
    gs_shape y =
        layout.Shape(x.shape.sizes[0], x.shape.sizes[1], placed.Sizes(&WindowAxis::pixels));
    if (node.HasInput(2)) y = ShapeFromInput(node, 2);
    Require(y.rank == x.shape.rank, "output_shape is ", y, ", but the input is ", x.shape);
    node.SetOutput(0, x.type, y);
  }

  ImageLayout layout;
  WindowRule window;
};

struct ColumnsToImage {
  explicit ColumnsToImage(Node node) : window(node) { RequireArity(node, 3); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kAllTypes);
    Require(x.shape.rank == 3, "the columns have shape ", x.shape, ", but need three axes");
    const gs_shape extent = ShapeFromInput(node, 1);
    const gs_shape block = ShapeFromInput(node, 2);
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

}  // namespace

void AddWindowOperators(OperatorSet& set) {
  set.AddOperator<Convolve>("", "Conv");
  set.AddOperator<Convolve>("gearshift", "ChannelsLastConv");
  set.AddOperator<ConvolveTransposed>("", "ConvTranspose");
  set.AddOperator<ConvolveIntegers>("", "ConvInteger", {.first_opset = 10});
  set.AddOperator<ConvolveQuantised>("", "QLinearConv", {.first_opset = 10});
  set.AddOperator<PoolWindows<kComparablePixels>>("", "MaxPool");
  set.AddOperator<PoolWindows<kFloats>>("", "AveragePool");
  set.AddOperator<PoolWindows<kFloats>>("", "LpPool", {.first_opset = 2});
  set.AddOperator<PoolWindows<kFloats>>("gearshift", "ChannelsLastMaxPool");
  set.AddOperator<PoolWindows<kFloats>>("gearshift", "ChannelsLastAveragePool");
  set.AddOperator<PoolWholeImage>("", "GlobalMaxPool");
  set.AddOperator<PoolWholeImage>("", "GlobalAveragePool");
  set.AddOperator<PoolWholeImage>("", "GlobalLpPool", {.first_opset = 2});
  set.AddOperator<Unpool>("", "MaxUnpool", {.first_opset = 9, .value_inputs = Inputs({2})});
  set.AddOperator<ColumnsToImage>("", "Col2Im",
                                  {.first_opset = 18, .value_inputs = Inputs({1, 2})});
}

}  // namespace gs::lowering
