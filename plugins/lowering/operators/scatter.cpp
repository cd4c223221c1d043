// Shapes of the operators that copy a tensor, and write updates over parts of the copy.
#include "operators/builtin.hpp"
#include "operators/checks.hpp"

namespace gs::lowering {
namespace {

void RequireKnownReduction(Node node) {
  const std::string_view name = node.String("reduction", "none");
  Require(name == "none" || name == "add" || name == "mul" || name == "max" || name == "min",
          "reduction is '", name, "', not none, add, mul, max or min");
}

void RequireUpdatesOfShape(Node node, size_t input, const gs_shape& expected) {
  const gs_shape& shape = InputLike(node, input, node.input(0)).shape;
  Require(std::ranges::equal(shape, expected, MayBeEqual), "the updates have shape ", shape,
          ", but must have ", expected);
}

struct ScatterElements {
  explicit ScatterElements(Node node) : axis(node.Int("axis", 0)) {
    RequireArity(node, 3);
    RequireKnownReduction(node);
  }

  void Infer(Node node) const {
    RequireUpdatesOfShape(node, 2, ElementIndices(node, axis));
    node.SetOutput(0, node.input(0).type, node.input(0).shape);
  }

  int64_t axis;
};

struct ScatterND {
  explicit ScatterND(Node node) {
    RequireArity(node, 3);
    RequireKnownReduction(node);
  }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(0);
    const gs_shape& indices = TypedInput(node, 1, kIndices).shape;
    const int64_t depth = SizeFromEnd(indices, 1);
    Require(indices.rank > 0 && depth != 0 && depth <= static_cast<int64_t>(data.shape.rank),
            "indices of shape ", indices, " do not fit data of shape ", data.shape);
    InputLike(node, 2, data);
    if (depth > 0) {
      gs_shape updates = SubShape(indices, 0, indices.rank - 1);
      for (const int64_t size : SubShape(data.shape, static_cast<size_t>(depth), data.shape.rank)) {
        Append(updates, size);
      }
      RequireUpdatesOfShape(node, 2, updates);
    }
    node.SetOutput(0, data.type, data.shape);
  }
};

struct TensorScatter {
  explicit TensorScatter(Node node) : axis(node.Int("axis", -2)) {
    RequireArity(node, 2, 1);
    const std::string_view mode = node.String("mode", "linear");
    Require(mode == "linear" || mode == "circular", "mode is '", mode, "', not linear or circular");
  }

  void Infer(Node node) const {
    const gs_tensor& cache = node.input(0);
    const size_t sequence = ResolveAxis(axis, cache.shape.rank);
    Require(sequence > 0, "axis ", axis, " is the batch's");
    gs_shape update = cache.shape;
    update.sizes[sequence] = GS_UNKNOWN_SIZE;
    RequireUpdatesOfShape(node, 1, update);
    const int64_t room = cache.shape.sizes[sequence];
    Require(room < 0 || node.input(1).shape.sizes[sequence] <= room, "an update of shape ",
            node.input(1).shape, " is longer than a cache of shape ", cache.shape);
    if (node.HasInput(2)) {
      Require(MayBeEqual(RequireInt64List(node, 2, "write_indices"), cache.shape.sizes[0]),
              "write_indices of shape ", node.input(2).shape, " does not fit shape ", cache.shape);
    }
    node.SetOutput(0, cache.type, cache.shape);
  }

  int64_t axis;
};

}  // namespace

void AddScatterOperators(OperatorSet& set) {
  set.AddOperator<ScatterElements>("", "Scatter", {.first_opset = 9, .last_opset = 10});
  set.AddOperator<ScatterElements>("", "ScatterElements", {.first_opset = 11});
  set.AddOperator<ScatterND>("", "ScatterND", {.first_opset = 11});
  set.AddOperator<TensorScatter>("", "TensorScatter", {.first_opset = 24});
}

}  // namespace gs::lowering
