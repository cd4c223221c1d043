// Where the weights stand among the inputs of com.microsoft.MoE and QMoE.
#pragma once

#include "gearshift/ops/checks.hpp"

namespace gs {

// The inputs of one of the two products of MoE or QMoE.
struct ExpertInputs {
  ExpertInputs(ops::Attributes given, size_t product)
      : weights(2 + 2 * product), bias(weights + 1) {
    if (given.op() != "QMoE") return;
    weights = 2 + 3 * product, scales = weights + 1, bias = weights + 2, zeros = 11 + product;
  }

  size_t weights;
  size_t bias;
  size_t scales = kNoInput;
  size_t zeros = kNoInput;
};

// The bits of a weight in QMoE's first or second product.
inline int64_t ExpertBits(ops::Attributes given, size_t product) {
  return given.Int(product == 0 ? "fc1_expert_weight_bits" : "fc2_expert_weight_bits",
                   given.Int("expert_weight_bits", 4));
}

}  // namespace gs
