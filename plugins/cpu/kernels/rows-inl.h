// The two ways of joining a row's elements, which norms, softmax and attention share.
#if defined(GEARSHIFT_CPU_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_ROWS_INL_H
#undef GEARSHIFT_CPU_ROWS_INL_H
#else
#define GEARSHIFT_CPU_ROWS_INL_H
#endif

#include <limits>

#include "simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

struct Sum {
  static constexpr float kIdentity = 0;
  template <typename Vector>
  static HWY_INLINE Vector Join(Vector a, Vector b) {
    return hn::Add(a, b);
  }
  static HWY_INLINE Floats JoinLanes(Floats v) { return hn::SumOfLanes(kFloats, v); }
};

// It may drop a NaN, which then spoils the sum of the exponentials instead.
struct Largest {
  static constexpr float kIdentity = -std::numeric_limits<float>::infinity();
  template <typename Vector>
  static HWY_INLINE Vector Join(Vector a, Vector b) {
    return hn::Max(a, b);
  }
  static HWY_INLINE Floats JoinLanes(Floats v) { return hn::MaxOfLanes(kFloats, v); }
};

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
