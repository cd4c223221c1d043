// The operators that draw random numbers.
#pragma once

#include "gearshift/ops/checks.hpp"

namespace gs::ops {

// RandomNormal and RandomUniform, and their forms that take the shape of an input.
struct RandomTensor {
  static constexpr uint64_t kFlags = GS_OPERATOR_NEVER_FOLDED | GS_OPERATOR_SHAPE_ONLY;

  explicit RandomTensor(Attributes given)
      : is_normal(given.op().starts_with("RandomNormal")),
        is_like(given.op().ends_with("Like")),
        first(given.Float(is_normal ? "mean" : "low", 0)),
        second(given.Float(is_normal ? "scale" : "high", 1)),
        seed(given.OptionalFloat("seed")),
        type(TypeAttribute(given, "dtype", is_like ? 0 : GS_FLOAT32)),
        shape(is_like ? gs_shape{} : MakeShape(given.Ints("shape", true))) {}

  void Check(Node node) const {
    RequireArity(node, is_like ? 1 : 0);
    Require(IsStatic(shape), "shape holds a negative size");
  }

  void Infer(Node node) const {
    const gs_type result = type != 0 ? type : node.input(0).type;
    Require(Contains(kFloats, result), "the output is ", TypeName(result), ", but must be ",
            kFloats.name);
    node.SetOutput(0, result, is_like ? node.input(0).shape : shape);
  }

  bool is_normal;
  bool is_like;
  float first;  // The mean and the deviation, or the two ends.
  float second;
  std::optional<float> seed;
  gs_type type;  // 0: the input's.
  gs_shape shape;
};

struct Bernoulli {
  static constexpr uint64_t kFlags = GS_OPERATOR_NEVER_FOLDED;

  explicit Bernoulli(Attributes given)
      : seed(given.OptionalFloat("seed")), type(TypeAttribute(given, "dtype", 0)) {}

  void Check(Node node) const {
    RequireArity(node, 1);
    Require(!IsSmallType(type), "dtype is ", TypeName(type), ", but must be ", kAllTypes.name);
  }

  void Infer(Node node) const {
    const gs_tensor& chances = TypedInput(node, 0, kFloats);
    node.SetOutput(0, type != 0 ? type : chances.type, chances.shape);
  }

  std::optional<float> seed;
  gs_type type;  // 0: the input's.
};

struct Multinomial {
  static constexpr uint64_t kFlags = GS_OPERATOR_NEVER_FOLDED;

  explicit Multinomial(Attributes given)
      : samples(given.Int("sample_size", 1)),
        seed(given.OptionalFloat("seed")),
        type(TypeAttribute(given, "dtype", GS_INT32)) {}

  void Check(Node node) const {
    RequireArity(node, 1);
    Require(samples > 0, "sample_size is ", samples, ", but must be at least 1");
    Require(Contains(kIndexTypes, type), "dtype must be ", kIndexTypes.name);
  }

  void Infer(Node node) const {
    const gs_shape& logits = TypedInput(node, 0, kFloats).shape;
    Require(logits.rank == 2 && logits.sizes[1] != 0, "input 0 has shape ", logits,
            ", but must be a matrix with a column for each class");
    node.SetOutput(0, type, MakeShape({logits.sizes[0], samples}));
  }

  int64_t samples;
  std::optional<float> seed;
  gs_type type;
};

// It keeps every element, unless an input says that it trains.
struct Dropout {
  enum Input : size_t { kData, kRatio, kTraining };
  enum Output : size_t { kMask = 1 };
  static constexpr uint64_t kFlags = GS_OPERATOR_NEVER_FOLDED;

  explicit Dropout(Attributes given) : seed(given.OptionalInt("seed")) {
    given.Ignore({"ratio", "is_test"});
  }

  static void Check(Node node) { RequireArity(node, 1, node.opset() >= 12 ? 2 : 0, 2); }

  static void Infer(Node node) {
    const gs_tensor& data = TypedInput(node, kData, kFloats);
    for (const size_t input : {kRatio, kTraining}) {
      if (!node.HasInput(input)) continue;
      TypedInput(node, input, input == kRatio ? kFloats : kBooleans);
      RequireOneElement(node, input);
    }
    node.SetOutput(0, data.type, data.shape);
    node.SetOutput(kMask, node.opset() >= 10 ? GS_BOOL : data.type, data.shape);
  }

  std::optional<int64_t> seed;
};

}  // namespace gs::ops
