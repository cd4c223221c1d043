// The operators that rank or scan each line along an axis.
#pragma once

#include "gearshift/ops/checks.hpp"
#include "gearshift/ops/lists.hpp"
#include "gearshift/ops/symbol.hpp"

namespace gs::ops {

// k is an attribute before opset 10.
struct TopK {
  enum Input : size_t { kX, kCount };
  enum Output : size_t { kPlaces = 1 };
  static constexpr uint64_t kValueInputs = Inputs({kCount});

  explicit TopK(Attributes given)
      : axis(given.Int("axis", -1)),
        largest(given.Flag("largest", true)),
        k_is_input(given.opset() >= 10),
        fixed_k(k_is_input ? 0 : given.Int("k")) {
    given.Ignore({"k", "sorted"});  // A sorted result serves for both.
  }

  void Check(Node node) const { RequireArity(node, k_is_input ? 2 : 1, 0, 2); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kX, kNumbers);
    gs_shape shape = x.shape;
    int64_t& size = shape.sizes[ResolveAxis(axis, shape.rank)];
    const std::optional<int64_t> k = k_is_input ? LoneInteger(node, kCount) : fixed_k;
    if (k && !(k_is_input && IsSymbol(*k))) {
      Require(*k >= 0 && (size < 0 || *k <= size), "cannot take ", *k, " elements along axis ",
              axis, " of ", x.shape);
    }
    size = k.value_or(GS_UNKNOWN_SIZE);
    node.SetOutput(0, x.type, shape);
    node.SetOutput(kPlaces, GS_INT64, shape);
  }

  int64_t axis;
  bool largest;
  bool k_is_input;
  int64_t fixed_k;

 private:
  // A value input that is one integer. Nothing if only a run can tell.
  static std::optional<int64_t> LoneInteger(Node node, size_t input) {
    RequireOneElement(node, input);
    const IntList list = IntList::OfInput(node, input);
    return list.known() ? std::optional(list.values()[0]) : std::nullopt;
  }
};

// CumSum and CumProd. Their axis decides no shape, so the kernel checks it.
struct Cumulative {
  enum Input : size_t { kX, kAxis };

  explicit Cumulative(Attributes given)
      : exclusive(given.Flag("exclusive")), reverse(given.Flag("reverse")) {}

  static void Check(Node node) { RequireArity(node, 2); }

  static void Infer(Node node) {
    const gs_tensor& x = TypedInput(node, kX, kNumbers);
    TypedInput(node, kAxis, kIndexTypes);
    RequireOneElement(node, kAxis);
    node.SetOutput(0, x.type, x.shape);
  }

  bool exclusive;
  bool reverse;
};

}  // namespace gs::ops
