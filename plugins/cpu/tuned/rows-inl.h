// Reductions along a row, which norms, softmax and attention share.
#if defined(GEARSHIFT_CPU_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_ROWS_INL_H
#undef GEARSHIFT_CPU_ROWS_INL_H
#else
#define GEARSHIFT_CPU_ROWS_INL_H
#endif

#include <limits>

#include "simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

struct Sum {
  static constexpr float kIdentity = 0;
  static HWY_INLINE Floats Join(Floats a, Floats b) { return hn::Add(a, b); }
  static HWY_INLINE Floats JoinLanes(Floats v) { return hn::SumOfLanes(kFloats, v); }
};

// It may drop a NaN, which then spoils the sum of the exponentials instead.
struct Largest {
  static constexpr float kIdentity = -std::numeric_limits<float>::infinity();
  static HWY_INLINE Floats Join(Floats a, Floats b) { return hn::Max(a, b); }
  static HWY_INLINE Floats JoinLanes(Floats v) { return hn::MaxOfLanes(kFloats, v); }
};

// Joins term(first, lanes) over a row, and returns the result in every lane. Several partial
// results hide the latency of joining, and lose less to rounding.
template <typename Reduction, typename Term>
HWY_INLINE Floats Reduce(size_t length, const Term& term) {
  const Floats identity = Splat(Reduction::kIdentity);
  Floats partial[4] = {identity, identity, identity, identity};
  size_t done = 0;
  for (; done + 4 * kLanes <= length; done += 4 * kLanes) {
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) {
      partial[i] = Reduction::Join(partial[i], term(done + i * kLanes, kLanes));
    }
  }
  Floats total = Reduction::Join(Reduction::Join(partial[0], partial[1]),
                                 Reduction::Join(partial[2], partial[3]));
  ForEachVector(length - done, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    const Floats v = term(done + first, lanes);
    total = Reduction::Join(
        total, lanes == kLanes ? v : hn::IfThenElse(hn::FirstN(kFloats, lanes), v, identity));
  });
  return Reduction::JoinLanes(total);
}

// Stores e^(x - largest) in y, which may be x.
HWY_INLINE Floats StoreExponentials(const float* x, float* y, size_t lanes, Floats largest,
                                    float lowest_power) {
  const Floats term = FlushedExp(hn::Sub(LoadFirst(x, lanes), largest), lowest_power);
  StoreFirst(term, y, lanes);
  return term;
}

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
