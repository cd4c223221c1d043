// Concat and Split.
#pragma once

#include <array>

#include "gearshift/ops/checks.hpp"

namespace gs::ops {

struct Concat {
  static constexpr uint64_t kFlags = GS_OPERATOR_MOVES_ONLY;

  explicit Concat(Attributes given) : axis(given.Int("axis")) {}

  static void Check(Node node) { RequireVariadic(node); }

  void Infer(Node node) const {
    const gs_tensor& first = node.input(0);
    gs_shape shape = first.shape;
    const size_t joined = ResolveAxis(axis, shape.rank);
    for (size_t i = 1; i < node.input_count(); ++i) {
      const gs_shape& part = InputLike(node, i, first).shape;
      bool fits = part.rank == shape.rank;
      for (size_t at = 0; fits && at < shape.rank; ++at) {
        int64_t& size = shape.sizes[at];
        fits = at == joined || MayBeEqual(size, part.sizes[at]);
        size = at == joined ? SumOfSizes(size, part.sizes[at]) : BetterKnown(size, part.sizes[at]);
      }
      Require(fits, "input ", i, " has shape ", part, ", which cannot be joined to ", first.shape,
              " along axis ", axis);
    }
    node.SetOutput(0, first.type, shape);
  }

  int64_t axis;
};

class Split {
 public:
  enum Input : size_t { kData, kSizes };
  static constexpr uint64_t kFlags = GS_OPERATOR_MOVES_ONLY;
  static constexpr uint64_t kValueInputs = Inputs({kSizes});

  explicit Split(Attributes given)
      : axis_(given.Int("axis", 0)), part_count_(given.OptionalInt("num_outputs")) {
    const std::span<const int64_t> sizes = given.Ints("split");
    RequireSupport(sizes.size() <= listed_.size(), "split may have at most ", listed_.size(),
                   " entries as an attribute");
    std::copy(sizes.begin(), sizes.end(), listed_.begin());
    listed_count_ = sizes.size();
  }

  int64_t axis() const { return axis_; }

  void Check(Node node) const {
    const bool sizes_are_input = node.opset() >= 13;
    RequireArity(node, 1, sizes_are_input ? 1 : 0, kAnyNumber);
    const auto parts = static_cast<int64_t>(node.output_count());
    for (int64_t i = 0; i < parts; ++i) Require(node.HasOutput(i), "output ", i, " is missing");
    Require(part_count_.value_or(parts) == parts, "num_outputs is not the number of outputs");
    Require(!part_count_ || !node.HasInput(kSizes), "it has both split and num_outputs");
    Require(listed_count_ == 0 || !sizes_are_input, "split must be an input in opset ",
            node.opset());
  }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(kData);
    const size_t axis = ResolveAxis(axis_, data.shape.rank);
    for (size_t i = 0; i < node.output_count(); ++i) {
      node.SetOutput(i, data.type, data.shape);
      node.output(i).shape.sizes[axis] = GS_UNKNOWN_SIZE;
    }
    if (node.HasInput(kSizes)) {
      RequireInt64List(node, kSizes, "split");
      if (node.HasValue(kSizes)) SplitInto(node, axis, Elements<const int64_t>(node.input(kSizes)));
    } else if (listed_count_ > 0) {
      SplitInto(node, axis, std::span(listed_).first(listed_count_));
    } else if (data.shape.sizes[axis] >= 0) {
      SplitEvenly(node, axis);
    }
  }

 private:
  static void SplitInto(Node node, size_t axis, std::span<const int64_t> sizes) {
    Require(sizes.size() == node.output_count(), "split has ", sizes.size(), " entries for ",
            node.output_count(), " outputs");
    int64_t total = 0;
    for (size_t i = 0; i < sizes.size(); ++i) {
      Require(sizes[i] >= 0, "split holds the negative size ", sizes[i]);
      node.output(i).shape.sizes[axis] = sizes[i];
      total = SumOfSizes(total, sizes[i]);
    }
    const gs_shape& whole = node.input(kData).shape;
    Require(MayBeEqual(total, whole.sizes[axis]), "split adds up to ", total,
            ", which is not the size of axis ", axis, " of ", whole);
  }

  void SplitEvenly(Node node, size_t axis) const {
    const gs_shape& whole = node.input(kData).shape;
    const auto parts = static_cast<int64_t>(node.output_count());
    int64_t left = whole.sizes[axis];
    const bool even = left % parts == 0;
    const int64_t each = left / parts + (even ? 0 : 1);
    Require(even || (part_count_ && left / each >= parts - 1), "axis ", axis, " of ", whole,
            " does not split into ", parts, " equal parts");
    for (int64_t i = 0; i < parts; ++i) {
      left -= node.output(i).shape.sizes[axis] = std::min(each, left);
    }
  }

  int64_t axis_;
  std::optional<int64_t> part_count_;  // With it, the last part may be short.
  size_t listed_count_ = 0;
  std::array<int64_t, 256> listed_{};
};

}  // namespace gs::ops
