// What an expert does between its two products.
#pragma once

#include <cstdint>

namespace gs::ops {

enum class ExpertActivation : uint8_t { kRelu, kGeluTanh, kSilu, kIdentity, kSwiglu };

// gate * Sigmoid(alpha * gate) * (up + beta), where gate is at most the limit, and up within it.
struct Swiglu {
  float alpha;
  float beta;
  float limit;
  bool limits_swish;  // The limit is on gate * Sigmoid(alpha * gate), and not on the gate.
  bool in_halves;     // Otherwise the columns of gate and up alternate.
};

}  // namespace gs::ops
