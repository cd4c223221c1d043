// Shapes of the operators whose output is as long as the data says. They read it on each run.
#include "gearshift/cpp/movement_rules.hpp"
#include "operators/builtin.hpp"
#include "operators/checks.hpp"

namespace gs::lowering {
namespace {

int64_t NonZeroCount(Node node, size_t input, size_t limit = SIZE_MAX) {
  if (!node.HasValue(input)) return GS_UNKNOWN_SIZE;
  return static_cast<int64_t>(ElementKeys(node.input(input)).CountNonZero(limit));
}

struct NonZero {
  explicit NonZero(Node node) { RequireArity(node, 1); }

  // A scalar counts as a list of one, as in ONNX Runtime.
  void Infer(Node node) const {
    const auto rank = static_cast<int64_t>(node.input(0).shape.rank);
    node.SetOutput(0, GS_INT64, MakeShape({std::max<int64_t>(rank, 1), NonZeroCount(node, 0)}));
  }
};

struct Compress {
  explicit Compress(Node node) : choice(node) { RequireArity(node, 2); }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(0);
    const gs_shape& condition = TypedInput(node, 1, kBooleans).shape;
    Require(condition.rank == 1, "the condition has shape ", condition, ", but must be a list");
    const int64_t slices = choice.SliceCount(data.shape);
    const int64_t chosen =
        slices < 0 ? GS_UNKNOWN_SIZE : NonZeroCount(node, 1, static_cast<size_t>(slices));
    node.SetOutput(0, data.type, choice.ShapeOfChosen(data.shape, chosen));
  }

  SliceChoice choice;
};

struct Unique {
  explicit Unique(Node node) : choice(node) { RequireArity(node, 1, 0, 4); }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(0);
    const int64_t distinct =
        node.HasValue(0) ? std::ssize(choice.RunsOfEqual(data).starts) - 1 : GS_UNKNOWN_SIZE;
    node.SetOutput(0, data.type, choice.ShapeOfChosen(data.shape, distinct));
    node.SetOutput(1, GS_INT64, MakeShape({distinct}));
    node.SetOutput(2, GS_INT64, MakeShape({choice.SliceCount(data.shape)}));
    node.SetOutput(3, GS_INT64, MakeShape({distinct}));
  }

  SliceChoice choice;
};

}  // namespace

void AddSelectionOperators(OperatorSet& set) {
  set.AddOperator<NonZero>("", "NonZero", {.first_opset = 9, .value_inputs = Inputs({0})});
  set.AddOperator<Compress>("", "Compress", {.first_opset = 9, .value_inputs = Inputs({1})});
  set.AddOperator<Unique>("", "Unique", {.first_opset = 11, .value_inputs = Inputs({0})});
}

}  // namespace gs::lowering
