#include "gearshift/ops/moe/moe.hpp"
#include "gearshift/ops/moe/block_moe.hpp"
#include "operators/families.hpp"

namespace gs::lowering {

void AddMoeOperators(OperatorSet& set) {
  using namespace ops;
  Define<Moe>(set, kMicrosoft, {"MoE", "QMoE"});
  Define<BlockMoe>(set, kFused, {"BlockMoE"});
}

}  // namespace gs::lowering
