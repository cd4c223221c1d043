// A package that overrides Relu with one that refuses NaN. It serves only the nodes that are tagged
// for its registry: `--opp-kernel Relu`.
#include <cmath>

#include "gearshift/cpp/operator.hpp"
#include "gearshift/cpp/plugin.hpp"

namespace {

// A registry borrows nothing from the other, so the package brings the shape function too.
struct ReluShape {
  void Infer(gs::Node node) const {
    gs::RequireSupport(node.input(0).type == GS_FLOAT32, "the strict Relu takes only float32");
    node.SetOutput(0, GS_FLOAT32, node.input(0).shape);
  }
};

struct StrictRelu {
  const char* variant() const { return "strict"; }

  void Run(const gs::Launch& launch) const {
    const auto x = gs::Elements<const float>(launch.input(0));
    const auto y = gs::Elements<float>(launch.output(0));
    for (size_t i = 0; i < x.size(); ++i) {
      gs::Require(!std::isnan(x[i]), "element ", i, " is NaN");
      y[i] = std::max(x[i], 0.0F);
    }
  }
};

void AddStrictRelu(gs::OperatorSet& set) {
  set.SetRegistry(GS_REGISTRY_OPP_KERNEL);
  set.AddOperator<ReluShape>("", "Relu");
  set.AddKernel<StrictRelu>("cpu", "", "Relu");
}

}  // namespace

GS_PLUGIN({"operators.strict_relu", GS_OPERATORS_ID, &gs::OperatorTable<AddStrictRelu>()})
