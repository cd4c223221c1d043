// Shapes of Einsum and Det.
#include "gearshift/cpp/einsum_rule.hpp"
#include "operators/builtin.hpp"
#include "operators/checks.hpp"

namespace gs::lowering {
namespace {

struct Einsum {
  explicit Einsum(Node node) : rule(node) { RequireVariadic(node); }

  void Infer(Node node) const {
    const gs_tensor& first = TypedInput(node, 0, kNumbers);
    for (size_t i = 1; i < node.input_count(); ++i) InputLike(node, i, first);
    const EinsumRule::Axes axes = rule.Resolve(node);
    gs_shape shape{};
    for (const int64_t label : axes.output) Append(shape, axes.sizes[label]);
    node.SetOutput(0, first.type, shape);
  }

  EinsumRule rule;
};

struct Det {
  explicit Det(Node node) { RequireArity(node, 1); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kFloats);
    Require(x.shape.rank >= 2 && MayBeEqual(SizeFromEnd(x.shape, 1), SizeFromEnd(x.shape, 2)),
            "the input must hold square matrices, but has shape ", x.shape);
    node.SetOutput(0, x.type, BatchShape(x.shape));
  }
};

}  // namespace

void AddAlgebraOperators(OperatorSet& set) {
  set.AddOperator<Einsum>("", "Einsum", {.first_opset = 12});
  set.AddOperator<Det>("", "Det", {.first_opset = 11});
}

}  // namespace gs::lowering
