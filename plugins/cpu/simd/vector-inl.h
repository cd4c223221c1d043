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

// AVX2 can mask lanes of four bytes or more. Highway does not rely on it, since AMD's manual allows
// a fault in a masked lane, but compilers do. A copy through memory stalls the load.
template <typename Tag>
inline constexpr bool kMasksMemory =
    !HWY_MEM_OPS_MIGHT_FAULT || (HWY_TARGET == HWY_AVX2 && sizeof(hn::TFromD<Tag>) >= 4);

// These touch count <= MaxLanes(tag) elements, and nothing after them. Lanes that are not loaded
// are zero.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> LoadFirst(Tag tag, const hn::TFromD<Tag>* from, size_t count) {
  constexpr size_t kCount = hn::MaxLanes(Tag());
  if (count == kCount) return hn::LoadU(tag, from);
  if constexpr (kMasksMemory<Tag>) {
    return hn::MaskedLoad(hn::FirstN(tag, count), tag, from);
  } else {
    hn::TFromD<Tag> lanes[kCount] = {};
    std::memcpy(lanes, from, count % kCount * sizeof(*from));
    return hn::LoadU(tag, lanes);
  }
}

template <typename Tag>
HWY_INLINE void StoreFirst(hn::Vec<Tag> v, Tag tag, hn::TFromD<Tag>* to, size_t count) {
  constexpr size_t kCount = hn::MaxLanes(Tag());
  if (count == kCount) return hn::StoreU(v, tag, to);
  if constexpr (kMasksMemory<Tag>) {
    hn::BlendedStore(v, hn::FirstN(tag, count), tag, to);
  } else {
    hn::TFromD<Tag> lanes[kCount];
    hn::StoreU(v, tag, lanes);
    std::memcpy(to, lanes, count % kCount * sizeof(*to));
  }
}

HWY_INLINE Floats LoadFirst(const float* from, size_t count) {
  return LoadFirst(kFloats, from, count);
}
HWY_INLINE void StoreFirst(Floats v, float* to, size_t count) { StoreFirst(v, kFloats, to, count); }

// Calls body(first, lanes) for each whole vector of count elements, then for what is left. Mark a
// lambda with GS_INLINE_LAMBDA, so that the whole vectors pay nothing for LoadFirst and StoreFirst.
template <size_t kWidth = kLanes, typename Body>
HWY_INLINE void ForEachVector(size_t count, const Body& body) {
  size_t first = 0;
  for (; first + kWidth <= count; first += kWidth) body(first, kWidth);
  if (first < count) body(first, count % kWidth);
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
