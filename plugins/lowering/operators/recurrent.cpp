#include "gearshift/ops/recurrent/recurrent.hpp"
#include "operators/families.hpp"

namespace gs::lowering {

void AddRecurrentOperators(OperatorSet& set) {
  using namespace ops;
  Define<Recurrent>(set, kOnnx, {"RNN", "GRU", "LSTM"});
  Define<Recurrent>(set, kMicrosoft, {"DynamicQuantizeLSTM"});
}

}  // namespace gs::lowering
