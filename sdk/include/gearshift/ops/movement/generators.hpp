// The operators that make a tensor out of sizes.
#pragma once

#include <cstring>

#include "gearshift/ops/shape_inputs.hpp"

namespace gs::ops {

struct ConstantOfShape {
  static constexpr uint64_t kValueInputs = Inputs({0});

  explicit ConstantOfShape(Attributes given) {
    const gs_tensor* value = given.Tensor("value");
    if (value == nullptr) return;
    type = TypeNumbered(value->type);
    Require(SizeProduct(value->shape).size() == 1, "value must hold one element, but has shape ",
            value->shape);
    std::memcpy(&element, Data<void>(*value), ElementBytes(type));
  }

  static void Check(Node node) { RequireArity(node, 1); }

  void Infer(Node node) const { node.SetOutput(0, type, ShapeFromInput(node, 0)); }

  gs_type type = GS_FLOAT32;
  uint64_t element = 0;  // Its first bytes hold one of that type.
};

struct EyeLike {
  static constexpr uint64_t kFlags = GS_OPERATOR_SHAPE_ONLY;

  explicit EyeLike(Attributes given)
      : type(TypeAttribute(given, "dtype", 0)), diagonal(given.Int("k", 0)) {}

  static void Check(Node node) { RequireArity(node, 1); }

  void Infer(Node node) const {
    const gs_tensor& model = node.input(0);
    Require(model.shape.rank == 2, "input 0 has shape ", model.shape, ", but must be a matrix");
    const gs_type result = type != 0 ? type : model.type;
    Require(!IsSmallType(result), "the output is ", TypeName(result), ", but must be ",
            kAllTypes.name);
    node.SetOutput(0, result, model.shape);
  }

  gs_type type;  // 0: the input's.
  int64_t diagonal;
};

struct OneHot {
  enum Input : size_t { kIndices, kDepth, kValues };
  static constexpr uint64_t kValueInputs = Inputs({kDepth});

  explicit OneHot(Attributes given) : axis(given.Int("axis", -1)) {}

  static void Check(Node node) { RequireArity(node, 3); }

  void Infer(Node node) const {
    gs_shape shape = TypedInput(node, kIndices, kNumbers).shape;
    const gs_tensor& values = node.input(kValues);
    Require(values.shape.rank == 1 && MayBeEqual(values.shape.sizes[0], 2), "values has shape ",
            values.shape, ", but must hold the off value and the on value");
    Append(shape, Depth(node));
    int64_t* const last = shape.sizes + shape.rank;
    std::rotate(shape.sizes + ResolveAxis(axis, shape.rank), last - 1, last);
    node.SetOutput(0, values.type, shape);
  }

  int64_t axis;

 private:
  static int64_t Depth(Node node) {
    RequireOneElement(node, kDepth);
    switch (TypedInput(node, kDepth, kNumbers).type) {
      case GS_FLOAT32: return DepthOf<float>(node);
      case GS_FLOAT64: return DepthOf<double>(node);
      case GS_INT32: return DepthOf<int32_t>(node);
      case GS_INT64: return DepthOf<int64_t>(node);
      default:
        Fail(GS_UNSUPPORTED, "a depth of ", TypeName(node.input(kDepth).type), " is not supported");
    }
  }

  template <typename T>
  static int64_t DepthOf(Node node) {
    if (!node.HasValue(kDepth)) return GS_UNKNOWN_SIZE;
    const T depth = *Data<T>(node.input(kDepth));
    Require(depth >= 1 && static_cast<double>(depth) <= static_cast<double>(kMaxTensorBytes),
            "depth is ", depth);
    return static_cast<int64_t>(depth);
  }
};

// gearshift.Fail stands for the body of an If or Loop that cannot run. Its output is never written.
struct Failure {
  static constexpr uint64_t kFlags = GS_OPERATOR_NEVER_FOLDED;

  explicit Failure(Attributes given) { Message(given); }

  // Text is not plain data, so a kernel reads it when it runs.
  static std::string_view Message(Attributes given) { return given.String("message", ""); }

  static void Check(Node node) { RequireArity(node, 0); }
  static void Infer(Node node) { node.SetOutput(0, GS_BOOL, gs_shape{}); }
};

}  // namespace gs::ops
