#include "gearshift/ops/reductions/candidates.hpp"
#include "gearshift/ops/reductions/det.hpp"
#include "gearshift/ops/reductions/einsum.hpp"
#include "gearshift/ops/reductions/lines.hpp"
#include "gearshift/ops/reductions/loss.hpp"
#include "gearshift/ops/reductions/reduce.hpp"
#include "operators/families.hpp"

namespace gs::lowering {

void AddReductionsOperators(OperatorSet& set) {
  using namespace ops;
  Define<Reduce>(set, kOnnx,
                 {"ReduceSum", "ReduceMean", "ReduceProd", "ReduceL1", "ReduceL2",
                  "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMin"});
  Define<ArgExtreme>(set, kOnnx, {"ArgMax", "ArgMin"});
  Define<TopK>(set, kOnnx, {"TopK"});
  Define<TopCandidates>(set, kFused, {"TopCandidates"});
  Define<Cumulative>(set, kOnnx, {"CumSum"}, 11);
  Define<Cumulative>(set, kOnnx, {"CumProd"}, 26);
  Define<Einsum>(set, kOnnx, {"Einsum"}, 12);
  Define<Det>(set, kOnnx, {"Det"}, 11);
  Define<ClassLoss>(set, kOnnx, {"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"}, 12);
}

}  // namespace gs::lowering
