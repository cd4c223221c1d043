// Shapes of the operators that reduce, rank or scan along axes.
#include "graph/symbol.hpp"
#include "operators/builtin.hpp"
#include "operators/checks.hpp"

namespace gs::lowering {
namespace {

gs_shape ReducedShape(const gs_shape& shape, AxisSet axes, bool keeps_axes) {
  gs_shape reduced{};
  for (size_t axis = 0; axis < shape.rank; ++axis) {
    if (!axes[axis]) {
      Append(reduced, shape.sizes[axis]);
    } else if (keeps_axes) {
      Append(reduced, 1);
    }
  }
  return reduced;
}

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
    node.SetOutput(0, data.type, ReducedShape(data.shape, *axes, keeps_axes));
  }

  ReduceRule rule;
  bool keeps_axes;
};

// ArgMax and ArgMin.
struct ArgExtreme {
  explicit ArgExtreme(Node node)
      : axis(node.Int("axis", 0)), keeps_axis(node.Int("keepdims", 1) != 0) {
    RequireArity(node, 1);
  }

  void Infer(Node node) const {
    const gs_shape& shape = TypedInput(node, 0, kNumbers).shape;
    const size_t resolved = ResolveAxis(axis, shape.rank);
    Require(shape.sizes[resolved] != 0, "axis ", axis, " of ", shape, " has no element to choose");
    node.SetOutput(0, GS_INT64, ReducedShape(shape, AxisSet().set(resolved), keeps_axis));
  }

  int64_t axis;
  bool keeps_axis;
};

// A value input that is one integer. Nothing if only a run can tell.
std::optional<int64_t> LoneInteger(Node node, size_t input) {
  RequireOneElement(node, input);
  const IntList list = IntList::OfInput(node, input);
  return list.known() ? std::optional(list.values()[0]) : std::nullopt;
}

// k is an attribute before opset 10.
struct TopK {
  explicit TopK(Node node)
      : axis(node.Int("axis", -1)),
        k_is_input(node.opset() >= 10),
        fixed_k(k_is_input ? 0 : node.Int("k")) {
    RequireArity(node, k_is_input ? 2 : 1, 0, 2);
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kNumbers);
    gs_shape shape = x.shape;
    int64_t& size = shape.sizes[ResolveAxis(axis, shape.rank)];
    const std::optional<int64_t> k = k_is_input ? LoneInteger(node, 1) : fixed_k;
    if (k && !(k_is_input && IsSymbol(*k))) {
      Require(*k >= 0 && (size < 0 || *k <= size), "cannot take ", *k, " elements along axis ",
              axis, " of ", x.shape);
    }
    size = k.value_or(GS_UNKNOWN_SIZE);
    node.SetOutput(0, x.type, shape);
    node.SetOutput(1, GS_INT64, shape);
  }

  int64_t axis;
  bool k_is_input;
  int64_t fixed_k;
};

// CumSum and CumProd. Their axis decides no shape, so the kernel checks it.
struct Cumulative {
  explicit Cumulative(Node node) { RequireArity(node, 2); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kNumbers);
    TypedInput(node, 1, kIndices);
    RequireOneElement(node, 1);
    node.SetOutput(0, x.type, x.shape);
  }
};

}  // namespace

void AddReductionOperators(OperatorSet& set) {
  constexpr OperatorInfo kInfo{.value_inputs = Inputs({1})};
  for (const char* op : {"ReduceSum", "ReduceMean", "ReduceProd", "ReduceL1", "ReduceL2",
                         "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp"}) {
    set.AddOperator<Reduce<kNumbers>>("", op, kInfo);
  }
  for (const char* op : {"ReduceMax", "ReduceMin"}) {
    set.AddOperator<Reduce<kAllTypes>>("", op, kInfo);
  }
  set.AddOperator<ArgExtreme>("", "ArgMax");
  set.AddOperator<ArgExtreme>("", "ArgMin");
  set.AddOperator<TopK>("", "TopK", kInfo);
  set.AddOperator<Cumulative>("", "CumSum", {.first_opset = 11});
  set.AddOperator<Cumulative>("", "CumProd", {.first_opset = 26});
}

}  // namespace gs::lowering
