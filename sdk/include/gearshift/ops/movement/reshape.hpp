// Reshape and Flatten.
#pragma once

#include "gearshift/ops/shape_inputs.hpp"

namespace gs::ops {

// The size that makes the product of `taken` that of `whole`. Nothing if there is none.
inline std::optional<int64_t> Quotient(gs_shape whole, gs_shape taken) {
  // Equal symbols cancel.
  for (int64_t& size : std::span(taken.sizes, taken.rank)) {
    if (size >= GS_UNKNOWN_SIZE) continue;
    int64_t* const last = whole.sizes + whole.rank;
    int64_t* const twin = std::find(whole.sizes, last, size);
    if (twin != last) size = *twin = 1;
  }
  SizeProduct dividend(whole);
  const SizeProduct divisor(taken);
  if (divisor.known == 0) return std::nullopt;
  if (divisor.unknown.rank > 0) return GS_UNKNOWN_SIZE;
  if (dividend.known % divisor.known != 0) {
    return dividend.unknown.rank > 0 ? std::optional<int64_t>(GS_UNKNOWN_SIZE) : std::nullopt;
  }
  dividend.known /= divisor.known;
  return dividend.size();
}

struct Reshape {
  enum Input : size_t { kData, kShape };
  static constexpr uint64_t kFlags = GS_OPERATOR_VIEW | GS_OPERATOR_MOVES_ONLY;
  static constexpr uint64_t kValueInputs = Inputs({kShape});

  explicit Reshape(Attributes given) : allows_zero(given.Flag("allowzero")) {
    given.Ignore({"shape"});  // An input since opset 5.
  }

  static void Check(Node node) { RequireArity(node, 2); }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(kData);
    const IntList request = IntList::OfInput(node, kShape);
    node.SetOutput(0, data.type,
                   request.known() ? Resolve(data.shape, MakeShape(request.values()))
                                   : UnknownShape(RankDecidingLength(request)));
  }

  bool allows_zero;  // Otherwise a 0 copies the size that the data has there.

 private:
  static constexpr int64_t kTheRest = -1;

  gs_shape Resolve(const gs_shape& input, const gs_shape& request) const {
    gs_shape output = request;
    // The sizes of each side that -1 must balance. One that is copied drops out of both, so an
    // empty batch leaves the rest well defined.
    gs_shape whole = input;
    gs_shape taken = request;
    std::optional<size_t> rest;
    for (size_t axis = 0; axis < request.rank; ++axis) {
      const int64_t size = request.sizes[axis];
      const bool in_input = axis < input.rank;
      if (size == kTheRest) {
        Require(!rest, "the new shape holds -1 twice");
        rest = axis;
        taken.sizes[axis] = 1;
      } else if (!allows_zero && (size == 0 || (in_input && size == input.sizes[axis]))) {
        Require(in_input, "the 0 at axis ", axis, " of the new shape copies nothing from ", input);
        output.sizes[axis] = input.sizes[axis];
        whole.sizes[axis] = taken.sizes[axis] = 1;
      } else if (!IsSymbol(size)) {
        Require(size >= 0, "the new shape holds the negative size ", size);
      } else if (!allows_zero) {
        // A run may find it 0, and then it stands for the input's size.
        output.sizes[axis] = taken.sizes[axis] = GS_UNKNOWN_SIZE;
      }
    }

    bool fits = false;
    if (!rest) {
      fits = MayBeEqual(SizeProduct(input).size(), SizeProduct(output).size());
    } else if (const std::optional<int64_t> size = Quotient(whole, taken)) {
      output.sizes[*rest] = *size;
      fits = true;
    }
    Require(fits, "cannot reshape ", input, " to ", request);
    return output;
  }
};

struct Flatten {
  static constexpr uint64_t kFlags = GS_OPERATOR_VIEW | GS_OPERATOR_MOVES_ONLY;

  explicit Flatten(Attributes given) : axis(given.Int("axis", 1)) {}

  static void Check(Node node) { RequireArity(node, 1); }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(0);
    const size_t rank = data.shape.rank;
    const size_t cut = axis == static_cast<int64_t>(rank) ? rank : ResolveAxis(axis, rank);
    node.SetOutput(0, data.type,
                   MakeShape({SizeProduct(SubShape(data.shape, 0, cut)).size(),
                              SizeProduct(SubShape(data.shape, cut, rank)).size()}));
  }

  int64_t axis;
};

}  // namespace gs::ops
