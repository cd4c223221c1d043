// Applies a vector function to an array, on each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "math_probe.cpp"
#include "math_probe.hpp"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "simd/dispatch.hpp"
#include "simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats Probe(MathFunction function, Floats x) {
  switch (function) {
    case MathFunction::kExp: return Exp(x);
    case MathFunction::kErf: return Erf(x);
    case MathFunction::kTanh: return Tanh(x);
    case MathFunction::kSigmoid: return Sigmoid(x);
    case MathFunction::kRelu: return Relu(x);
    case MathFunction::kGelu: return Gelu(x);
    case MathFunction::kGeluTanh: return GeluTanh(x);
  }
  return x;
}

void ProbeAll(MathFunction function, float* values, size_t count) {
  ForEachVector(count, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    StoreFirst(Probe(function, LoadFirst(values + first, lanes)), values + first, lanes);
  });
}

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gs::cpu {

std::vector<float> Evaluate(InstructionSet set, MathFunction function, std::vector<float> values) {
  GS_DISPATCH(set, ProbeAll)(function, values.data(), values.size());
  return values;
}

}  // namespace gs::cpu
#endif
