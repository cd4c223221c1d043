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

}  // namespace gs
