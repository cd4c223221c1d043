#include "gearshift/ops/quantisation/conversions.hpp"
#include "operators/families.hpp"

namespace gs::lowering {

void AddQuantisationOperators(OperatorSet& set) {
  using namespace ops;
  Define<QuantizeLinear>(set, kOnnx, {"QuantizeLinear"}, 10);
  Define<DynamicQuantizeLinear>(set, kOnnx, {"DynamicQuantizeLinear"}, 11);
  Define<Dequantize>(set, kOnnx, {"DequantizeLinear"}, 10);
  Define<Dequantize>(set, kMicrosoft, {"GatherBlockQuantized"});
  Define<Dequantize>(set, kFused, {"Dequantize"});
}

}  // namespace gs::lowering
