// The vector loops of a mixture of experts, beside its matrix products.
#pragma once

#include <span>

#include "gearshift/experts.h"
#include "simd/instruction_set.hpp"

namespace gs::cpu {

// g * sigmoid(alpha * g) * (u + beta), where g is at most limit and u is within it.
struct Swiglu {
  float alpha;
  float beta;
  float limit;
  bool limits_swish;  // The limit is on g * sigmoid(alpha * g), and not on g.
  bool in_halves;     // All the g come before all the u. Otherwise they alternate.
};

struct MoeRoutines {
  void (*silu)(float* row, size_t length);
  // The row holds `length` each of g and u. Their results replace its first half.
  void (*swiglu)(Swiglu form, float* row, size_t length);
  // Sums each choice's row times its weight, in the order of the choices.
  void (*mix)(std::span<const gs_expert_choice> chosen, const void* const* rows, size_t length,
              float* sum);
};

const MoeRoutines& MoeRoutinesFor(InstructionSet set);

}  // namespace gs::cpu
