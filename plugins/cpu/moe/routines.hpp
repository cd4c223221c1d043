// The vector loops of a mixture of experts, beside its matrix products.
#pragma once

#include <span>

#include "gearshift/experts.h"
#include "gearshift/ops/moe/activation.hpp"
#include "simd/instruction_set.hpp"

namespace gs::cpu {

using ops::Swiglu;

struct MoeRoutines {
  void (*silu)(float* row, size_t length);
  // The row holds `length` each of gate and up. Their results replace its first half.
  void (*swiglu)(Swiglu form, float* row, size_t length);
  // Sums each choice's row times its weight, in the order of the choices.
  void (*mix)(std::span<const gs_expert_choice> chosen, const void* const* rows, size_t length,
              float* sum);
};

const MoeRoutines& MoeRoutinesFor(InstructionSet set);

}  // namespace gs::cpu
