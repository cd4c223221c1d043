// The activations that a recurrent operator may name.
#pragma once

#include <cstdint>

namespace gs::ops {

struct GateFunction {
  enum class Kind : uint8_t {
    kSigmoid,
    kTanh,
    kRelu,
    kAffine,
    kLeakyRelu,
    kThresholdedRelu,
    kScaledTanh,
    kHardSigmoid,
    kElu,
    kSoftsign,
    kSoftplus
  };

  Kind kind = Kind::kTanh;
  float alpha = 0;
  float beta = 0;
};

}  // namespace gs::ops
