// Trilu and Dropout, which keep their input's shape.
#pragma once

#include "gearshift/ops/checks.hpp"
#include "gearshift/ops/movement/element_keys.hpp"

namespace gs::ops {

struct Trilu {
  enum Input : size_t { kData, kDiagonal };

  explicit Trilu(Attributes given) : upper(given.Flag("upper", true)) {}

  static void Check(Node node) { RequireArity(node, 1, 1); }

  static void Infer(Node node) {
    const gs_tensor& data = node.input(kData);
    Require(data.shape.rank >= 2, "input 0 has shape ", data.shape, ", which holds no matrix");
    if (node.HasInput(kDiagonal)) {
      Require(node.input(kDiagonal).type == GS_INT64, "k is ", TypeName(node.input(kDiagonal).type),
              ", not int64");
      RequireOneElement(node, kDiagonal);
    }
    node.SetOutput(0, data.type, data.shape);
  }

  bool upper;
};

// It keeps every element.
struct Dropout {
  enum Input : size_t { kData, kRatio, kTraining };
  enum Output : size_t { kMask = 1 };
  static constexpr uint64_t kValueInputs = Inputs({kRatio, kTraining});

  explicit Dropout(Attributes given) { given.Ignore({"ratio", "is_test", "seed"}); }

  static void Check(Node node) { RequireArity(node, 1, node.opset() >= 12 ? 2 : 0, 2); }

  static void Infer(Node node) {
    const gs_tensor& data = TypedInput(node, kData, kFloats);
    for (const size_t input : {kRatio, kTraining}) {
      if (!node.HasInput(input)) continue;
      TypedInput(node, input, input == kRatio ? kFloats : kBooleans);
      RequireOneElement(node, input);
    }
    // A model that always trains is refused at load, without waiting for a request's ratio.
    const auto is_known = [&](size_t input) {
      return node.HasInput(input) && node.HasValue(input);
    };
    const auto is_zero = [&](size_t input) { return ElementKeys(node.input(input)).IsZero(0); };
    const bool trains = is_known(kTraining) && !is_zero(kTraining);
    RequireSupport(!trains || (is_known(kRatio) && is_zero(kRatio)),
                   "training_mode is supported only with a ratio that is known to be 0");
    node.SetOutput(0, data.type, data.shape);
    node.SetOutput(kMask, node.opset() >= 10 ? GS_BOOL : data.type, data.shape);
  }
};

}  // namespace gs::ops
