// Where the inputs stand in each spelling of a product with a weight.
#pragma once

#include "gearshift/ops/checks.hpp"

namespace gs {

// Gearshift's Linear operators all open with these.
enum LinearInput : size_t { kLinearX, kLinearWeight, kLinearBias, kLinearResidual };

// A product of the inputs 0 and `b`.
struct ProductInputs {
  explicit ProductInputs(std::string_view op) {
    if (op == "MatMulNBits") {
      b_scale = 2, b_zero = 3, bias = 5;
    } else if (op == "MatMulInteger") {
      a_zero = 2, b_zero = 3;
    } else if (op == "QLinearMatMul") {
      a_scale = 1, a_zero = 2, b = 3, b_scale = 4, b_zero = 5, y_scale = 6, y_zero = 7;
    } else if (op == "MatMulIntegerToFloat") {
      a_scale = 2, b_scale = 3, a_zero = 4, b_zero = 5, bias = 6;
    } else if (op == "DynamicQuantizeMatMul") {
      b_scale = 2, b_zero = 3, bias = 4;
    } else {
      bias = kLinearBias, residual = kLinearResidual;
      b_scale = 4, b_zero = 5, a_scale = 6, a_zero = 7;
    }
  }

  size_t b = 1;
  size_t a_scale = kNoInput;
  size_t a_zero = kNoInput;
  size_t b_scale = kNoInput;
  size_t b_zero = kNoInput;
  size_t y_scale = kNoInput;
  size_t y_zero = kNoInput;
  size_t bias = kNoInput;
  size_t residual = kNoInput;
};

// Lowering sets it on Linear and MoE if every float32 weight is exactly a bfloat16.
inline constexpr const char* kFitsBFloat16 = "fits_bfloat16";
inline bool FitsBFloat16(ops::Attributes given) { return given.Flag(kFitsBFloat16); }

// True if the model allows a product to round its activations to 8 bits.
inline bool AllowsInt8(ops::Attributes given) { return given.Int("accuracy_level", 0) == 4; }

}  // namespace gs
