#include "gearshift/ops/random/random.hpp"
#include "operators/families.hpp"

namespace gs::lowering {

void AddRandomOperators(OperatorSet& set) {
  using namespace ops;
  Define<RandomTensor>(set, kOnnx,
                       {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"});
  Define<Bernoulli>(set, kOnnx, {"Bernoulli"}, 15);
  Define<Multinomial>(set, kOnnx, {"Multinomial"}, 7);
  Define<Dropout>(set, kOnnx, {"Dropout"}, 7);
}

}  // namespace gs::lowering
