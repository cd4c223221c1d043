// Compares a result with the tensor that was expected.
#pragma once

#include <string>

#include "gearshift/model.h"

namespace gs::model {

struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

struct Comparison {
  double worst_error = 0;  // Absolute. Infinite where types, shapes, NaNs or infinities disagree.
  std::string mismatch;    // Empty if the tensors agree.
};

// Floats agree if |actual - expected| <= absolute + relative * |expected|, or if both are NaN or
// the same infinity. Integers and booleans must be equal.
Comparison Compare(const gs_tensor& actual, const gs_tensor& expected, Tolerance tolerance);

// The same for an output, item by item if it holds any.
Comparison Compare(const gs_port& port, const gs_tensor& actual, const gs_tensor& expected,
                   Tolerance tolerance);

}  // namespace gs::model
