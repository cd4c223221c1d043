// The float vector of the instruction set being built, and access to the ragged end of an array.
#if defined(GEARSHIFT_CPU_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_VECTOR_INL_H
#undef GEARSHIFT_CPU_VECTOR_INL_H
#else
#define GEARSHIFT_CPU_VECTOR_INL_H
#endif

#include <hwy/highway.h>

#include <cstring>

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using Floats = hn::Vec<FloatTag>;
inline constexpr FloatTag kFloats;
inline constexpr size_t kLanes = hn::MaxLanes(kFloats);  // All our sets have a fixed width.

HWY_INLINE Floats Splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Floats LoadFloats(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void StoreFloats(Floats v, float* to) { hn::StoreU(v, kFloats, to); }

// These touch count <= kLanes elements, and nothing after them. Lanes that are not loaded are zero.
HWY_INLINE Floats LoadFirst(const float* from, size_t count) {
  if (count == kLanes) return LoadFloats(from);
#if HWY_MEM_OPS_MIGHT_FAULT
  float lanes[kLanes] = {};
  std::memcpy(lanes, from, count % kLanes * sizeof(float));
  return LoadFloats(lanes);
#else
  return hn::MaskedLoad(hn::FirstN(kFloats, count), kFloats, from);
#endif
}

HWY_INLINE void StoreFirst(Floats v, float* to, size_t count) {
  if (count == kLanes) return StoreFloats(v, to);
#if HWY_MEM_OPS_MIGHT_FAULT
  float lanes[kLanes];
  StoreFloats(v, lanes);
  std::memcpy(to, lanes, count % kLanes * sizeof(float));
#else
  hn::BlendedStore(v, hn::FirstN(kFloats, count), kFloats, to);
#endif
}

// Calls body(first, lanes) for each whole vector of count elements, then for what is left. Mark a
// lambda with GS_INLINE_LAMBDA, so that the whole vectors pay nothing for LoadFirst and StoreFirst.
template <typename Body>
HWY_INLINE void ForEachVector(size_t count, const Body& body) {
  size_t first = 0;
  for (; first + kLanes <= count; first += kLanes) body(first, kLanes);
  if (first < count) body(first, count % kLanes);
}
#define GS_INLINE_LAMBDA HWY_ATTR __attribute__((always_inline))

// Max and Min that pass on a NaN in x, which Highway's own do only on x86.
HWY_INLINE Floats AtLeast(Floats x, Floats low) {
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR
  return hn::Max(low, x);
#else
  return hn::IfThenElse(hn::Lt(x, low), low, x);
#endif
}

HWY_INLINE Floats AtMost(Floats x, Floats high) {
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR
  return hn::Min(high, x);
#else
  return hn::IfThenElse(hn::Gt(x, high), high, x);
#endif
}

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
