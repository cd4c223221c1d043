// Picks one instruction set's build of a function. Highway's own dispatch is a process-wide switch;
// ours follows the device. Add a file like this one with gearshift_simd_sources:
//
//   #undef HWY_TARGET_INCLUDE
//   #define HWY_TARGET_INCLUDE "folder/scale.cpp"
//   #include <hwy/foreach_target.h>
//   #include <hwy/highway.h>
//
//   #include "simd/dispatch.hpp"
//
//   HWY_BEFORE_NAMESPACE();
//   namespace gs::cpu::HWY_NAMESPACE {
//   void Scale(float* values, size_t count) { ... }
//   }
//   HWY_AFTER_NAMESPACE();
//
//   #if HWY_ONCE
//   namespace gs::cpu {
//   ScaleFunction* ScaleFor(InstructionSet set) { return GS_DISPATCH(set, Scale); }
//   }
//   #endif
#pragma once

#include <type_traits>

#include "simd/instruction_set.hpp"

// The address of a function or constant, as built for the vectors of an available set. Code that
// needs one of their extensions tests its bit.
#define GS_DISPATCH(set, name)                                                                \
  ::gs::cpu::Choose(set, HWY_CHOOSE_AVX3(name), HWY_CHOOSE_AVX2(name), HWY_CHOOSE_NEON(name), \
                    HWY_CHOOSE_FALLBACK(name))

namespace gs::cpu {

template <typename T>
T* Choose(InstructionSet set, std::type_identity_t<T>* avx512, std::type_identity_t<T>* avx2,
          std::type_identity_t<T>* neon, T* baseline) {
  if (set.Has(Capability::kAvx512)) return avx512;
  if (set.Has(Capability::kAvx2)) return avx2;
  return set.Has(Capability::kNeon) ? neon : baseline;
}

}  // namespace gs::cpu
