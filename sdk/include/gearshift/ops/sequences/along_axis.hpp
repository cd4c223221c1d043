// SplitToSequence and ConcatFromSequence.
#pragma once

#include "gearshift/ops/sequences/items.hpp"

namespace gs::ops {

struct SplitToSequence {
  enum Input : size_t { kData, kSplit };
  static constexpr uint64_t kValueInputs = Inputs({kSplit});

  explicit SplitToSequence(Attributes given)
      : axis(given.Int("axis", 0)), keeps_axis(given.Flag("keepdims", true)) {}

  static void Check(Node node) { RequireArity(node, 1, 1); }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(kData);
    if (node.HasInput(kSplit)) {
      const gs_shape& split = TypedInput(node, kSplit, kIndexTypes).shape;
      Require(split.rank <= 1, "split has shape ", split, ", but must be a scalar or a list");
    }
    if (!IsStatic(data.shape) || (node.HasInput(kSplit) && !node.HasValue(kSplit))) {
      return SetPackedOutput(node, GS_UNKNOWN_SIZE);
    }
    int64_t bytes = 0;
    ForEachRun(node, [&](int64_t size, int64_t count) {
      bytes += count * static_cast<int64_t>(PackedBytes(data.type, ItemShape(node, size)));
    });
    SetPackedOutput(node, bytes);
  }

  // Calls visit(size, count) for each run of parts that have one size along the axis.
  template <typename Visit>
  void ForEachRun(Node node, const Visit& visit) const {
    const gs_shape& whole = node.input(kData).shape;
    int64_t left = whole.sizes[ResolveAxis(axis, whole.rank)];
    if (!node.HasInput(kSplit) || node.input(kSplit).shape.rank == 0) {
      const int64_t each = node.HasInput(kSplit) ? IndexAt(node.input(kSplit), 0) : 1;
      Require(each > 0, "split is ", each, ", but must be positive");
      if (left >= each) visit(each, left / each);
      if (left % each > 0) visit(left % each, 1);
      return;
    }
    for (size_t i = 0; i < ElementCount(node.input(kSplit).shape); ++i) {
      const int64_t size = IndexAt(node.input(kSplit), i);
      Require(size >= 0 && size <= left, "the size ", size, " in split does not fit axis ", axis,
              " of ", whole);
      left -= size;
      visit(size, 1);
    }
    Require(left == 0, "split does not add up to the size of axis ", axis, " of ", whole);
  }

  // With a split, the axis always stays.
  bool DropsAxis(Node node) const { return !keeps_axis && !node.HasInput(kSplit); }

  gs_shape ItemShape(Node node, int64_t size) const {
    const gs_shape& whole = node.input(kData).shape;
    return GatheredShape(whole, ResolveAxis(axis, whole.rank),
                         DropsAxis(node) ? gs_shape{} : MakeShape({size}));
  }

  int64_t axis;
  bool keeps_axis;
};

struct ConcatFromSequence : KnownItems {
  static constexpr uint64_t kValueInputs = Inputs({0});

  explicit ConcatFromSequence(Attributes given)
      : KnownItems(given), axis(given.Int("axis")), stacks(given.Flag("new_axis")) {}

  static void Check(Node node) { RequireArity(node, 1); }

  void Infer(Node node) const {
    if (!node.HasValue(0)) return node.SetOutput(0, type, result);
    ItemReader reader(node.input(0), type);
    Require(!reader.at_end(), "the sequence is empty");
    const gs_shape first = reader.Next().shape;
    gs_shape shape = AsPart(first);
    const size_t joined = ResolveAxis(axis, shape.rank);
    while (!reader.at_end()) {
      const gs_shape item = reader.Next().shape;
      const gs_shape part = item.rank == first.rank ? AsPart(item) : gs_shape{};
      Require(WithSize(part, joined, shape.sizes[joined]) == shape, "an item of shape ", item,
              " cannot be joined to ", first, " along axis ", axis);
      shape.sizes[joined] = SumOfSizes(shape.sizes[joined], part.sizes[joined]);
    }
    node.SetOutput(0, type, shape);
  }

  // An item's shape in the rank of the result.
  gs_shape AsPart(const gs_shape& item) const {
    if (!stacks) return item;
    const size_t added = ResolveAxis(axis, item.rank + 1);
    gs_shape shape = SubShape(item, 0, added);
    Append(shape, 1);
    for (size_t at = added; at < item.rank; ++at) Append(shape, item.sizes[at]);
    return shape;
  }

  int64_t axis;
  bool stacks;
};

}  // namespace gs::ops
