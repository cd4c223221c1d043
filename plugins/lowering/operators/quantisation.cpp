#include "gearshift/ops/quantisation/conversions.hpp"
#include "gearshift/ops/quantisation/elementwise.hpp"
#include "gearshift/ops/quantisation/layers.hpp"
#include "operators/families.hpp"

namespace gs::lowering {

void AddQuantisationOperators(OperatorSet& set) {
  using namespace ops;
  Define<QuantizeLinear>(set, kOnnx, {"QuantizeLinear"}, 10);
  Define<QuantizeLinear>(set, kMicrosoft, {"QuantizeLinear"});
  Define<DynamicQuantizeLinear>(set, kOnnx, {"DynamicQuantizeLinear"}, 11);
  Define<Dequantize>(set, kOnnx, {"DequantizeLinear"}, 10);
  Define<Dequantize>(set, kMicrosoft, {"DequantizeLinear", "GatherBlockQuantized"});
  Define<Dequantize>(set, kFused, {"Dequantize"});

  Define<QLinearArithmetic>(set, kMicrosoft, {"QLinearAdd", "QLinearMul"});
  Define<OneScaledInput>(set, kMicrosoft, {"QLinearSigmoid"});
  Define<QLinearLeakyRelu>(set, kMicrosoft, {"QLinearLeakyRelu"});
  Define<QLinearSoftmax>(set, kMicrosoft, {"QLinearSoftmax"});
  Define<QLinearReduceMean>(set, kMicrosoft, {"QLinearReduceMean"});
  Define<QLinearWhere>(set, kMicrosoft, {"QLinearWhere"});
  Define<QLinearConcat>(set, kMicrosoft, {"QLinearConcat"});
  Define<QAttention>(set, kMicrosoft, {"QAttention"});
  Define<QEmbedNormalization>(set, kMicrosoft, {"QEmbedLayerNormalization"});
}

}  // namespace gs::lowering
