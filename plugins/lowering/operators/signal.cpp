#include "gearshift/ops/signal/filters.hpp"
#include "gearshift/ops/signal/fourier.hpp"
#include "operators/families.hpp"

namespace gs::lowering {

void AddSignalOperators(OperatorSet& set) {
  using namespace ops;
  Define<Dft>(set, kOnnx, {"DFT"}, 17);
  Define<Stft>(set, kOnnx, {"STFT"}, 17);
  Define<CosineWindow>(set, kOnnx, {"HannWindow", "HammingWindow", "BlackmanWindow"}, 17);
  Define<MelWeightMatrix>(set, kOnnx, {"MelWeightMatrix"}, 17);
}

}  // namespace gs::lowering
