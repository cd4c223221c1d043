#include "gearshift/ops/movement/concat.hpp"
#include "gearshift/ops/movement/gather.hpp"
#include "gearshift/ops/movement/generators.hpp"
#include "gearshift/ops/movement/identity.hpp"
#include "gearshift/ops/movement/masking.hpp"
#include "gearshift/ops/movement/pad.hpp"
#include "gearshift/ops/movement/range.hpp"
#include "gearshift/ops/movement/repeat.hpp"
#include "gearshift/ops/movement/reshape.hpp"
#include "gearshift/ops/movement/scatter.hpp"
#include "gearshift/ops/movement/selection.hpp"
#include "gearshift/ops/movement/shape.hpp"
#include "gearshift/ops/movement/slice.hpp"
#include "gearshift/ops/movement/squeeze.hpp"
#include "gearshift/ops/movement/transpose.hpp"
#include "operators/families.hpp"

namespace gs::lowering {

void AddMovementOperators(OperatorSet& set) {
  using namespace ops;
  Define<Identity>(set, kOnnx, {"Identity"});
  Define<BitCast>(set, kOnnx, {"BitCast"}, 26);
  Define<Flatten>(set, kOnnx, {"Flatten"});
  Define<Reshape>(set, kOnnx, {"Reshape"}, 5);
  Define<Squeeze>(set, kOnnx, {"Squeeze"});
  Define<Unsqueeze>(set, kOnnx, {"Unsqueeze"});

  Define<Concat>(set, kOnnx, {"Concat"}, 4);
  Define<Split>(set, kOnnx, {"Split"}, 2);
  Define<Slice>(set, kOnnx, {"Slice"});
  Define<Transpose>(set, kOnnx, {"Transpose"});
  Define<BlockMove>(set, kOnnx, {"DepthToSpace", "SpaceToDepth"});
  Define<Expand>(set, kOnnx, {"Expand"}, 8);
  Define<Tile>(set, kOnnx, {"Tile"}, 6);
  Define<Pad>(set, kOnnx, {"Pad"}, 2);
  Define<CenterCropPad>(set, kOnnx, {"CenterCropPad"}, 18);
  Define<Trilu>(set, kOnnx, {"Trilu"}, 14);

  Define<Gather>(set, kOnnx, {"Gather"});
  Define<GatherElements>(set, kOnnx, {"GatherElements"}, 11);
  Define<GatherND>(set, kOnnx, {"GatherND"}, 11);
  Define<ReverseSequence>(set, kOnnx, {"ReverseSequence"}, 10);
  Define<ScatterElements>(set, kOnnx, {"Scatter"}, 9, 10);
  Define<ScatterElements>(set, kOnnx, {"ScatterElements"}, 11);
  Define<ScatterND>(set, kOnnx, {"ScatterND"}, 11);
  Define<TensorScatter>(set, kOnnx, {"TensorScatter"}, 24);
  Define<NonZero>(set, kOnnx, {"NonZero"}, 9);
  Define<Compress>(set, kOnnx, {"Compress"}, 9);
  Define<Unique>(set, kOnnx, {"Unique"}, 11);

  Define<Shape>(set, kOnnx, {"Shape"});
  Define<Size>(set, kOnnx, {"Size"});
  Define<ConstantOfShape>(set, kOnnx, {"ConstantOfShape"}, 9);
  Define<EyeLike>(set, kOnnx, {"EyeLike"}, 9);
  Define<OneHot>(set, kOnnx, {"OneHot"}, 9);
  Define<Range>(set, kOnnx, {"Range"}, 11);
  Define<Failure>(set, kFused, {"Fail"});
}

}  // namespace gs::lowering
