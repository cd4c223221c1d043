// Shapes of the operators that sample an image between its pixels, and of those on boxes.
#include "gearshift/cpp/sampling_rules.hpp"
#include "operators/builtin.hpp"
#include "operators/checks.hpp"

namespace gs::lowering {
namespace {

void RequireSampledShape(const char* name, const gs_shape& shape, const gs_shape& wanted) {
  Require(std::ranges::equal(shape, wanted, MayBeEqual), name, " has shape ", shape,
          ", but must have ", wanted);
}

struct ResizeImage {
  explicit ResizeImage(Node node) : rule(node) { RequireArity(node, 1, rule.is_early() ? 1 : 3); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kAllTypes);
    if (ResizeRule::HasList(node, ResizeRule::kSizesInput) &&
        node.HasValue(ResizeRule::kSizesInput)) {
      ShapeFromInput(node, ResizeRule::kSizesInput);  // Refuses a negative size.
    }
    const ResizedAxes axes = rule.Axes(node);
    gs_shape y = x.shape;
    for (size_t i = 0; i < y.rank; ++i) y.sizes[i] = axes[i].to;
    node.SetOutput(0, x.type, y);
  }

  ResizeRule rule;
};

struct SampleGrid {
  explicit SampleGrid(Node node) { RequireArity(node, 2); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kAllTypes);
    const gs_shape& grid = TypedInput(node, 1, kFloats).shape;
    Require(x.shape.rank >= 3, "shape ", x.shape, " has no spatial axis");
    gs_shape wanted = UnknownShape(x.shape.rank);
    wanted.sizes[0] = x.shape.sizes[0];
    wanted.sizes[wanted.rank - 1] = static_cast<int64_t>(wanted.rank) - 2;
    RequireSampledShape("the grid", grid, wanted);
    gs_shape y = x.shape;
    std::copy_n(grid.sizes + 1, y.rank - 2, y.sizes + 2);
    node.SetOutput(0, x.type, y);
  }
};

struct MakeAffineGrid {
  explicit MakeAffineGrid(Node node) { RequireArity(node, 2); }

  void Infer(Node node) const {
    const gs_tensor& theta = TypedInput(node, 0, kFloats);
    const gs_shape size = ShapeFromInput(node, 1);
    Require(size.rank == 4 || size.rank == 5, "size is ", size, ", but needs 4 or 5 entries");
    const int64_t axes = static_cast<int64_t>(size.rank) - 2;
    RequireSampledShape("theta", theta.shape, MakeShape({size.sizes[0], axes, axes + 1}));
    gs_shape y = SubShape(size, 1, size.rank);
    y.sizes[0] = size.sizes[0];
    Append(y, axes);
    node.SetOutput(0, theta.type, y);
  }
};

struct AlignRegions {
  explicit AlignRegions(Node node)
      : height(node.Int("output_height", 1)), width(node.Int("output_width", 1)) {
    RequireArity(node, 3);
    Require(height > 0 && width > 0, "the output's size is ", height, " by ", width);
    Require(node.Int("sampling_ratio", 0) >= 0, "sampling_ratio is negative");
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kFloats);
    const gs_shape& regions = InputLike(node, 1, x).shape;
    RequireSampledShape("the image", x.shape, UnknownShape(4));
    Require(node.input(2).type == GS_INT64, "batch_indices must be int64");
    RequireSampledShape("rois", regions, MakeShape({GS_UNKNOWN_SIZE, 4}));
    RequireSampledShape("batch_indices", node.input(2).shape, MakeShape({regions.sizes[0]}));
    node.SetOutput(0, x.type, MakeShape({regions.sizes[0], x.shape.sizes[1], height, width}));
  }

  int64_t height;
  int64_t width;
};

struct SuppressBoxes {
  explicit SuppressBoxes(Node node) : rule(node) { RequireArity(node, 2, 3); }

  void Infer(Node node) const {
    bool known = true;
    for (size_t i = 0; i < node.input_count(); ++i) {
      if (!node.HasInput(i)) continue;
      const gs_type type = i == 2 ? GS_INT64 : GS_FLOAT32;
      Require(node.input(i).type == type, "input ", i, " must be ", TypeName(type));
      if (i >= 2) RequireOneElement(node, i);
      known = known && node.HasValue(i);
    }
    const gs_shape& boxes = node.input(0).shape;
    RequireSampledShape("boxes", boxes, MakeShape({GS_UNKNOWN_SIZE, GS_UNKNOWN_SIZE, 4}));
    RequireSampledShape("scores", node.input(1).shape,
                        MakeShape({boxes.sizes[0], GS_UNKNOWN_SIZE, boxes.sizes[1]}));
    const int64_t count = known ? std::ssize(rule.Select(node)) : GS_UNKNOWN_SIZE;
    node.SetOutput(0, GS_INT64, MakeShape({count, 3}));
  }

  SuppressionRule rule;
};

}  // namespace

void AddSamplingOperators(OperatorSet& set) {
  set.AddOperator<ResizeImage>("", "Resize",
                               {.first_opset = 10, .value_inputs = Inputs({1, 2, 3})});
  set.AddOperator<ResizeImage>("", "Upsample",
                               {.first_opset = 7, .last_opset = 9, .value_inputs = Inputs({1})});
  set.AddOperator<SampleGrid>("", "GridSample", {.first_opset = 16});
  set.AddOperator<MakeAffineGrid>("", "AffineGrid",
                                  {.first_opset = 20, .value_inputs = Inputs({1})});
  set.AddOperator<AlignRegions>("", "RoiAlign", {.first_opset = 10});
  set.AddOperator<SuppressBoxes>("", "NonMaxSuppression",
                                 {.first_opset = 10, .value_inputs = Inputs({0, 1, 2, 3, 4})});
}

}  // namespace gs::lowering
