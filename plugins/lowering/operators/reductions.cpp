// Shapes of the Reduce operators.
#include "operators/builtin.hpp"
#include "operators/checks.hpp"

namespace gs::lowering {
namespace {

template <const TypeSet& kTypes>
struct Reduce {
  explicit Reduce(Node node) : rule(node), keeps_axes(node.Int("keepdims", 1) != 0) {
    RequireArity(node, 1, 1);
  }

  void Infer(Node node) const {
    const gs_tensor& data = TypedInput(node, 0, kTypes);
    const std::optional<AxisSet> axes = rule.Axes(node);
    if (!axes) {
      const size_t dropped = keeps_axes ? 0 : RankDecidingLength(rule.List(node));
      Require(dropped <= data.shape.rank, "cannot reduce ", dropped, " axes of ", data.shape);
      node.SetOutput(0, data.type, UnknownShape(data.shape.rank - dropped));
      return;
    }
    gs_shape shape{};
    for (size_t axis = 0; axis < data.shape.rank; ++axis) {
      if (!(*axes)[axis]) {
        Append(shape, data.shape.sizes[axis]);
      } else if (keeps_axes) {
        Append(shape, 1);
      }
    }
    node.SetOutput(0, data.type, shape);
  }

  ReduceRule rule;
  bool keeps_axes;
};

}  // namespace

void AddReductionOperators(OperatorSet& set) {
  constexpr OperatorInfo kInfo{.value_inputs = Inputs({1})};
  for (const char* op : {"ReduceSum", "ReduceMean", "ReduceL2"}) {
    set.AddOperator<Reduce<kNumbers>>("", op, kInfo);
  }
  for (const char* op : {"ReduceMax", "ReduceMin"}) {
    set.AddOperator<Reduce<kAllTypes>>("", op, kInfo);
  }
}

}  // namespace gs::lowering
