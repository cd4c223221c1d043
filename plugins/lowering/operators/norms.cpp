#include "gearshift/ops/norms/embed_norm.hpp"
#include "gearshift/ops/norms/image_norms.hpp"
#include "gearshift/ops/norms/layer_norm.hpp"
#include "gearshift/ops/norms/softmax.hpp"
#include "operators/families.hpp"

namespace gs::lowering {

void AddNormsOperators(OperatorSet& set) {
  using namespace ops;
  Define<Softmax>(set, kOnnx, {"Softmax", "LogSoftmax", "Hardmax"});
  Define<LayerNormalization>(set, kOnnx, {"LayerNormalization"});  // ONNX Runtime had it before 17.
  Define<RmsNormalization>(set, kOnnx, {"RMSNormalization"}, 23);
  Define<RmsNormalization>(set, kOnnx, {"SimplifiedLayerNormalization"});
  Define<SkipNormalization>(set, kMicrosoft,
                            {"SkipLayerNormalization", "SkipSimplifiedLayerNormalization"});
  Define<EmbedNormalization>(set, kMicrosoft, {"EmbedLayerNormalization"});

  Define<BatchNormalization>(set, kOnnx, {"BatchNormalization"});
  Define<InstanceNormalization>(set, kOnnx, {"InstanceNormalization"});
  Define<InstanceNormalization>(set, kFused, {"ChannelsLastInstanceNormalization"});
  Define<GroupNormalization>(set, kOnnx, {"GroupNormalization"}, 18);
  Define<LocalResponseNormalization>(set, kOnnx, {"LRN"});
  Define<LpNormalization>(set, kOnnx, {"LpNormalization"});
  Define<MeanVarianceNormalization>(set, kOnnx, {"MeanVarianceNormalization"}, 9);
}

}  // namespace gs::lowering
