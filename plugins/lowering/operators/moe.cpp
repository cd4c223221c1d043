#include "gearshift/ops/moe/moe.hpp"
#include "operators/families.hpp"

namespace gs::lowering {

void AddMoeOperators(OperatorSet& set) {
  using namespace ops;
  Define<Moe>(set, kMicrosoft, {"MoE", "QMoE"});
}

}  // namespace gs::lowering
