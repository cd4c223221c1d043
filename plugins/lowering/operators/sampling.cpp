#include "gearshift/ops/sampling/grid.hpp"
#include "gearshift/ops/sampling/resize.hpp"
#include "gearshift/ops/sampling/roi_align.hpp"
#include "gearshift/ops/sampling/suppression.hpp"
#include "operators/families.hpp"

namespace gs::lowering {

void AddSamplingOperators(OperatorSet& set) {
  using namespace ops;
  Define<Resize>(set, kOnnx, {"Resize"}, 10);
  Define<Resize>(set, kOnnx, {"Upsample"}, 7, 9);
  Define<GridSample>(set, kOnnx, {"GridSample"}, 16);
  Define<AffineGrid>(set, kOnnx, {"AffineGrid"}, 20);
  Define<RoiAlign>(set, kOnnx, {"RoiAlign"}, 10);
  Define<NonMaxSuppression>(set, kOnnx, {"NonMaxSuppression"}, 10);
}

}  // namespace gs::lowering
