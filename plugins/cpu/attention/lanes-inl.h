// Joins the lanes of several vectors at once.
#if defined(GEARSHIFT_CPU_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_LANES_INL_H
#undef GEARSHIFT_CPU_LANES_INL_H
#else
#define GEARSHIFT_CPU_LANES_INL_H
#endif

#include "kernels/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR
template <typename Reduction>
HWY_INLINE void JoinLanesOfFour(const Floats* v, float* to) {
  for (size_t i = 0; i < 4; ++i) StoreFloats(v[i], to + i);
}
#else
template <typename Reduction, typename Tag>
HWY_INLINE void JoinQuads(Tag tag, hn::Vec<Tag> v, float* to) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    hn::StoreU(v, tag, to);
  } else {
    const hn::Half<Tag> half;
    JoinQuads<Reduction>(half, Reduction::Join(hn::LowerHalf(half, v), hn::UpperHalf(half, v)), to);
  }
}

// Stores one result for each of four vectors. Together they take half the shuffles.
template <typename Reduction>
HWY_INLINE void JoinLanesOfFour(const Floats* v, float* to) {
  const auto fold = [](Floats a, Floats b) GS_INLINE_LAMBDA {
    return Reduction::Join(hn::InterleaveLower(kFloats, a, b), hn::InterleaveUpper(kFloats, a, b));
  };
  JoinQuads<Reduction>(kFloats, fold(fold(v[0], v[2]), fold(v[1], v[3])), to);
}
#endif

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
