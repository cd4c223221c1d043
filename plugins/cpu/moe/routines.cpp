// The loops of routines.hpp, on each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "moe/routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>

#include "moe/routines.hpp"
#include "simd/dispatch.hpp"
#include "simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

void ApplySilu(float* row, size_t length) {
  ForEachVector(length, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    const Floats x = LoadFirst(row + first, lanes);
    StoreFirst(hn::Mul(x, Sigmoid(x)), row + first, lanes);
  });
}

// As LoadFirst, for `count` pairs.
HWY_INLINE void LoadPairs(const float* from, size_t count, Floats& even, Floats& odd) {
  if (count == kLanes) return hn::LoadInterleaved2(kFloats, from, even, odd);
  float padded[2 * kLanes] = {};
  std::copy_n(from, 2 * (count % kLanes), padded);
  hn::LoadInterleaved2(kFloats, padded, even, odd);
}

void ApplySwiglu(Swiglu form, float* row, size_t length) {
  ForEachVector(length, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    Floats gate;
    Floats up;
    if (form.in_halves) {
      gate = LoadFirst(row + first, lanes);
      up = LoadFirst(row + length + first, lanes);
    } else {
      LoadPairs(row + 2 * first, lanes, gate, up);
    }
    if (!form.limits_swish) gate = AtMost(gate, Splat(form.limit));
    up = AtLeast(AtMost(up, Splat(form.limit)), Splat(-form.limit));
    Floats swish = hn::Mul(gate, Sigmoid(hn::Mul(gate, Splat(form.alpha))));
    if (form.limits_swish) swish = AtMost(swish, Splat(form.limit));
    StoreFirst(hn::Mul(swish, hn::Add(up, Splat(form.beta))), row + first, lanes);
  });
}

void MixRows(std::span<const gs_expert_choice> chosen, const void* const* rows, size_t length,
             float* sum) {
  ForEachVector(length, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    Floats total = hn::Zero(kFloats);
    for (size_t i = 0; i < chosen.size(); ++i) {
      const Floats result = LoadFirst(static_cast<const float*>(rows[i]) + first, lanes);
      total = hn::MulAdd(result, Splat(chosen[i].weight), total);
    }
    StoreFirst(total, sum + first, lanes);
  });
}

constexpr MoeRoutines kMoeRoutines = {ApplySilu, ApplySwiglu, MixRows};

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gs::cpu {

const MoeRoutines& MoeRoutinesFor(InstructionSet set) { return *GS_DISPATCH(set, kMoeRoutines); }

}  // namespace gs::cpu
#endif
