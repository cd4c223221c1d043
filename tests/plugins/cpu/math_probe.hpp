// Lets a test call the vector functions of simd/math-inl.h.
#pragma once

#include <vector>

#include "simd/instruction_set.hpp"

namespace gs::cpu {

enum class MathFunction { kExp, kErf, kTanh, kSigmoid, kRelu, kGelu, kGeluTanh };

std::vector<float> Evaluate(InstructionSet set, MathFunction function, std::vector<float> values);

}  // namespace gs::cpu
