// The operators that compute each element from the elements at the same place.
#pragma once

#include "gearshift/ops/checks.hpp"

namespace gs::ops {

inline constexpr gs_type kInputType = 0;
inline constexpr TypeSet kWholeNumbers{kNumbers.bits & ~kFloats.bits, "an integer type"};
inline constexpr TypeSet kUnsignedNumbers{kNumbers.bits & ~kSignedNumbers.bits, "an unsigned type"};

// kInputs inputs of one type, broadcast against each other.
template <size_t kInputs, const TypeSet& kTypes, gs_type kResult = kInputType>
struct Elementwise {
  static void Check(Node node) {
    RequireArity(node, kInputs == kAnyNumber ? std::max<size_t>(node.input_count(), 1) : kInputs);
  }

  static void Infer(Node node) {
    const gs_tensor& first = TypedInput(node, 0, kTypes);
    gs_tensor& output = node.output(0);
    output.type = kResult == kInputType ? first.type : kResult;
    output.shape = first.shape;
    for (size_t i = 1; i < node.input_count(); ++i) {
      output.shape = Broadcast(output.shape, InputLike(node, i, first).shape);
    }
  }
};

using FloatFunction = Elementwise<1, kFloats>;
using Arithmetic = Elementwise<2, kNumbers>;
using Ordering = Elementwise<2, kNumbers, GS_BOOL>;
using Logic = Elementwise<2, kBooleans>;

struct Mod : Arithmetic {
  explicit Mod(Attributes given) : is_fmod(given.Flag("fmod")) {}

  void Infer(Node node) const {
    Arithmetic::Infer(node);
    Require(is_fmod || !Contains(kFloats, node.input(0).type) || node.opset() >= 28,
            "before opset 28, floating-point inputs need fmod=1");
  }

  bool is_fmod;  // The result has the dividend's sign, and not the divisor's.
};

// The exponent has a type of its own.
struct Pow {
  enum Input : size_t { kBase, kExponent };

  static void Check(Node node) { RequireArity(node, 2); }

  static void Infer(Node node) {
    const gs_tensor& base = TypedInput(node, kBase, kSignedNumbers);
    node.SetOutput(0, base.type,
                   Broadcast(base.shape, TypedInput(node, kExponent, kNumbers).shape));
  }
};

struct BitShift : Elementwise<2, kWholeNumbers> {
  explicit BitShift(Attributes given) {
    constexpr std::string_view kName = "direction";
    const std::string_view direction = given.String(kName);
    is_left = direction == "LEFT";
    Require(is_left || direction == "RIGHT" || !given.Has(kName), kName, " is '", direction,
            "', not LEFT or RIGHT");
  }

  bool is_left;
};

struct IsInf : Elementwise<1, kFloats, GS_BOOL> {
  explicit IsInf(Attributes given)
      : detects_negative(given.Flag("detect_negative", true)),
        detects_positive(given.Flag("detect_positive", true)) {}

  bool detects_negative;
  bool detects_positive;
};

struct Where {
  enum Input : size_t { kCondition, kChosen, kOther };

  static void Check(Node node) { RequireArity(node, 3); }

  static void Infer(Node node) {
    const gs_tensor& condition = TypedInput(node, kCondition, kBooleans);
    const gs_tensor& chosen = node.input(kChosen);
    const gs_tensor& other = InputLike(node, kOther, chosen);
    node.SetOutput(0, chosen.type,
                   Broadcast(condition.shape, Broadcast(chosen.shape, other.shape)));
  }
};

// Before opset 7, an attribute could place the second operand's axes anywhere among the first's.
// Kernels and fusions know only NumPy's way, at the end.
template <typename Binary>
struct AlignedByAxis : Binary {
  explicit AlignedByAxis(Attributes given) : axis(given.OptionalInt("axis")) {
    given.Ignore({"broadcast"});
    if (given.opset() >= 7) axis.reset();
  }

  void Infer(Node node) const {
    if (axis) {
      const gs_shape& second = node.input(1).shape;
      const size_t rank = node.input(0).shape.rank;
      RequireSupport(
          SizeProduct(second).size() == 1 || ResolveAxis(*axis, rank) + second.rank == rank,
          "broadcasting from axis ", *axis, " is not supported; use opset 7 or later");
    }
    Binary::Infer(node);
  }

  std::optional<int64_t> axis;
};

}  // namespace gs::ops
