// Shapes of the operators that make a tensor out of sizes, or sizes out of a tensor.
#include <cmath>

#include "operators/builtin.hpp"
#include "operators/checks.hpp"

namespace gs::lowering {
namespace {

struct ShapeOf {
  explicit ShapeOf(Node node) : window(node) { RequireArity(node, 1); }

  void Infer(Node node) const {
    node.SetOutput(0, GS_INT64, MakeShape({std::ssize(window.Of(node.input(0).shape))}));
  }

  ShapeWindow window;
};

struct SizeOf {
  explicit SizeOf(Node node) { RequireArity(node, 1); }
  void Infer(Node node) const { node.SetOutput(0, GS_INT64, gs_shape{}); }
};

struct ConstantOfShape {
  explicit ConstantOfShape(Node node) {
    RequireArity(node, 1);
    const gs_tensor* value = node.Tensor("value");
    if (value == nullptr) return;
    type = TypeFromAttribute(value->type);
    Require(SizeProduct(value->shape).size() == 1, "value must hold one element, but has shape ",
            value->shape);
  }

  void Infer(Node node) const { node.SetOutput(0, type, ShapeFromInput(node, 0)); }

  gs_type type = GS_FLOAT32;
};

struct EyeLike {
  explicit EyeLike(Node node) : type(node.Has("dtype") ? TypeFromAttribute(node.Int("dtype")) : 0) {
    RequireArity(node, 1);
  }

  void Infer(Node node) const {
    const gs_tensor& model = node.input(0);
    Require(model.shape.rank == 2, "input 0 has shape ", model.shape, ", but must be a matrix");
    node.SetOutput(0, type != 0 ? type : model.type, model.shape);
  }

  gs_type type;
};

struct OneHot {
  explicit OneHot(Node node) : axis(node.Int("axis", -1)) { RequireArity(node, 3); }

  void Infer(Node node) const {
    gs_shape shape = TypedInput(node, 0, kNumbers).shape;
    const gs_tensor& values = node.input(2);
    Require(values.shape.rank == 1 && MayBeEqual(values.shape.sizes[0], 2), "values has shape ",
            values.shape, ", but must hold the off value and the on value");
    Append(shape, Depth(node));
    int64_t* const last = shape.sizes + shape.rank;
    std::rotate(shape.sizes + ResolveAxis(axis, shape.rank), last - 1, last);
    node.SetOutput(0, values.type, shape);
  }

  static int64_t Depth(Node node) {
    RequireOneElement(node, 1);
    switch (TypedInput(node, 1, kNumbers).type) {
      case GS_FLOAT32: return DepthOf<float>(node);
      case GS_FLOAT64: return DepthOf<double>(node);
      case GS_INT32: return DepthOf<int32_t>(node);
      case GS_INT64: return DepthOf<int64_t>(node);
      default:
        Fail(GS_UNSUPPORTED, "a depth of ", TypeName(node.input(1).type), " is not supported");
    }
  }

  template <typename T>
  static int64_t DepthOf(Node node) {
    if (!node.HasValue(1)) return GS_UNKNOWN_SIZE;
    const T depth = *Data<T>(node.input(1));
    Require(depth >= 1 && static_cast<double>(depth) <= static_cast<double>(kMaxTensorBytes),
            "depth is ", depth);
    return static_cast<int64_t>(depth);
  }

  int64_t axis;
};

template <typename T>
int64_t RangeLength(Node node) {
  const T start = *Data<T>(node.input(0));
  const T limit = *Data<T>(node.input(1));
  const T delta = *Data<T>(node.input(2));
  Require(delta != 0, "delta is 0");
  if (delta > 0 ? limit <= start : limit >= start) return 0;

  double length = 0;  // Exact up to the limit below.
  if constexpr (std::is_integral_v<T>) {
    // Unsigned differences are exact where signed ones overflow.
    const auto distance = [](T a, T b) {
      return static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b));
    };
    const uint64_t steps = (distance(start, limit) - 1) / distance(0, delta);
    length = static_cast<double>(steps) + 1;
  } else {
    length = std::ceil((double{limit} - start) / delta);
  }
  Require(length <= static_cast<double>(kMaxTensorBytes), "the range from ", start, " to ", limit,
          " in steps of ", delta, " is too long");
  return static_cast<int64_t>(length);
}

struct Range {
  explicit Range(Node node) {
    RequireArity(node, 3);
    RequireSupport(node.Int("stash_type", GS_FLOAT32) == GS_FLOAT32, "stash_type must be float32");
  }

  void Infer(Node node) const {
    const gs_tensor& start = TypedInput(node, 0, kSignedNumbers);
    bool known = true;
    for (size_t i = 0; i < 3; ++i) {
      InputLike(node, i, start);
      RequireOneElement(node, i);
      known = known && node.HasValue(i);
    }
    const auto length = LengthFunction(start.type);
    node.SetOutput(0, start.type, MakeShape({known ? length(node) : GS_UNKNOWN_SIZE}));
  }

  using Length = int64_t (*)(Node);
  static Length LengthFunction(gs_type type) {
    switch (type) {
      case GS_FLOAT32: return RangeLength<float>;
      case GS_FLOAT64: return RangeLength<double>;
      case GS_FLOAT16:  // These two are widened at load, and measured in float32.
      case GS_BFLOAT16: return [](Node) -> int64_t { return GS_UNKNOWN_SIZE; };
      case GS_INT16: return RangeLength<int16_t>;
      case GS_INT32: return RangeLength<int32_t>;
      case GS_INT64: return RangeLength<int64_t>;
      default: Fail(GS_UNSUPPORTED, "a range of ", TypeName(type), " is not supported");
    }
  }
};

// Stands for the body of an If or Loop that cannot run. Its output is never written.
struct Failure {
  explicit Failure(Node node) { RequireArity(node, 0); }
  void Infer(Node node) const { node.SetOutput(0, GS_BOOL, gs_shape{}); }
};

}  // namespace

void AddGeneratorOperators(OperatorSet& set) {
  set.AddOperator<ShapeOf>("", "Shape", {.flags = GS_OPERATOR_SHAPE_ONLY});
  set.AddOperator<SizeOf>("", "Size", {.flags = GS_OPERATOR_SHAPE_ONLY});
  set.AddOperator<ConstantOfShape>("", "ConstantOfShape",
                                   {.first_opset = 9, .value_inputs = Inputs({0})});
  set.AddOperator<EyeLike>("", "EyeLike", {.first_opset = 9, .flags = GS_OPERATOR_SHAPE_ONLY});
  set.AddOperator<OneHot>("", "OneHot", {.first_opset = 9, .value_inputs = Inputs({1})});
  set.AddOperator<Range>("", "Range", {.first_opset = 11, .value_inputs = Inputs({0, 1, 2})});
  set.AddOperator<Failure>("gearshift", "Fail", {.flags = GS_OPERATOR_NEVER_FOLDED});
}

}  // namespace gs::lowering
