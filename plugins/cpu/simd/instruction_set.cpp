// Names instruction sets, and finds out which of them the processor runs.
#include "simd/instruction_set.hpp"

#include <hwy/detect_targets.h>

#include <string>

#include "gearshift/cpp/error.hpp"

namespace gs::cpu {

const char* NameOf(InstructionSet set) {
  constexpr const char* kNames[] = {"avx512", "avx2", "neon", "baseline"};
  return kNames[static_cast<size_t>(set)];
}

// hwy::SupportedTargets would do, but it is all that we would need from Highway's shared library,
// and loading that spends over 4 ms on calibrating a timer.
std::vector<InstructionSet> AvailableInstructionSets() {
  std::vector<InstructionSet> sets;
#if HWY_TARGETS & HWY_AVX2
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")) {
    if ((HWY_TARGETS & HWY_AVX3) != 0 && __builtin_cpu_supports("avx512f") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw")) {
      sets.push_back(InstructionSet::kAvx512);
    }
    sets.push_back(InstructionSet::kAvx2);
  }
#elif HWY_ARCH_ARM_A64
  sets.push_back(InstructionSet::kNeon);
#endif
  sets.push_back(InstructionSet::kBaseline);
  return sets;
}

InstructionSet ParseInstructionSet(std::string_view name) {
  std::string choices;
  for (const InstructionSet set : AvailableInstructionSets()) {
    if (name == NameOf(set)) return set;
    choices += StrCat(choices.empty() ? "" : ", ", NameOf(set));
  }
  Fail(GS_INVALID_ARGUMENT, "'", name, "' is not an instruction set of this processor, which has ",
       choices);
}

}  // namespace gs::cpu
