// The operators that copy a tensor, and write updates over parts of the copy.
#pragma once

#include "gearshift/ops/movement/gather.hpp"

namespace gs::ops {

// What becomes of an element and its update.
enum class Merge : uint8_t { kReplace, kAdd, kMul, kMax, kMin };

inline Merge ReadMerge(Attributes given) {
  if (given.op() == "Scatter") return Merge::kReplace;
  return given.Choice<Merge>("reduction", {"none", "add", "mul", "max", "min"});
}

inline void RequireUpdatesOfShape(Node node, size_t input, const gs_shape& expected) {
  const gs_shape& shape = InputLike(node, input, node.input(0)).shape;
  Require(std::ranges::equal(shape, expected, MayBeEqual), "the updates have shape ", shape,
          ", but must have ", expected);
}

// And Scatter, its older name.
struct ScatterElements : Indexed {
  explicit ScatterElements(Attributes given)
      : axis(given.Int("axis", 0)), merge(ReadMerge(given)) {}

  static void Check(Node node) { RequireArity(node, 3); }

  void Infer(Node node) const {
    RequireUpdatesOfShape(node, kUpdates, ElementIndices(node, axis));
    node.SetOutput(0, node.input(kData).type, node.input(kData).shape);
  }

  int64_t axis;
  Merge merge;
};

struct ScatterND : Indexed {
  explicit ScatterND(Attributes given) : merge(ReadMerge(given)) {}

  static void Check(Node node) { RequireArity(node, 3); }

  static void Infer(Node node) {
    const gs_tensor& data = node.input(kData);
    const gs_shape& indices = TypedInput(node, kIndices, kIndexTypes).shape;
    const int64_t depth = SizeFromEnd(indices, 1);
    Require(indices.rank > 0 && depth != 0 && depth <= static_cast<int64_t>(data.shape.rank),
            "indices of shape ", indices, " do not fit data of shape ", data.shape);
    InputLike(node, kUpdates, data);
    if (depth > 0) {
      gs_shape updates = SubShape(indices, 0, indices.rank - 1);
      for (const int64_t size : SubShape(data.shape, static_cast<size_t>(depth), data.shape.rank)) {
        Append(updates, size);
      }
      RequireUpdatesOfShape(node, kUpdates, updates);
    }
    node.SetOutput(0, data.type, data.shape);
  }

  Merge merge;
};

struct TensorScatter {
  enum Input : size_t { kCache, kUpdate, kStarts };

  explicit TensorScatter(Attributes given)
      : axis(given.Int("axis", -2)), circular(given.Choice<bool>("mode", {"linear", "circular"})) {}

  static void Check(Node node) { RequireArity(node, 2, 1); }

  void Infer(Node node) const {
    const gs_tensor& cache = node.input(kCache);
    const size_t sequence = ResolveAxis(axis, cache.shape.rank);
    Require(sequence > 0, "axis ", axis, " is the batch's");
    gs_shape update = cache.shape;
    update.sizes[sequence] = GS_UNKNOWN_SIZE;
    RequireUpdatesOfShape(node, kUpdate, update);
    const int64_t room = cache.shape.sizes[sequence];
    Require(room < 0 || node.input(kUpdate).shape.sizes[sequence] <= room, "an update of shape ",
            node.input(kUpdate).shape, " is longer than a cache of shape ", cache.shape);
    if (node.HasInput(kStarts)) {
      Require(MayBeEqual(RequireInt64List(node, kStarts, "write_indices"), cache.shape.sizes[0]),
              "write_indices of shape ", node.input(kStarts).shape, " does not fit shape ",
              cache.shape);
    }
    node.SetOutput(0, cache.type, cache.shape);
  }

  int64_t axis;
  bool circular;
};

}  // namespace gs::ops
