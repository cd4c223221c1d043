// Names instruction sets, and asks Highway which of them the processor runs.
#include "simd/instruction_set.hpp"

#include <hwy/targets.h>

#include <array>
#include <string>

#include "gearshift/cpp/error.hpp"

namespace gs::cpu {
namespace {

struct InstructionSetInfo {
  InstructionSet set;
  const char* name;
  int64_t highway_target;
};

constexpr std::array<InstructionSetInfo, 4> kInstructionSets = {{
    {InstructionSet::kAvx512, "avx512", HWY_AVX3},
    {InstructionSet::kAvx2, "avx2", HWY_AVX2},
    {InstructionSet::kNeon, "neon", HWY_NEON},
    {InstructionSet::kBaseline, "baseline", HWY_SCALAR},
}};

}  // namespace

const char* NameOf(InstructionSet set) { return kInstructionSets[static_cast<size_t>(set)].name; }

std::vector<InstructionSet> AvailableInstructionSets() {
  // Asked once: the query is slow in a virtual machine, and writes Highway's own globals.
  static const int64_t kTargets = (hwy::SupportedTargets() & HWY_TARGETS) | HWY_SCALAR;
  std::vector<InstructionSet> sets;
  for (const InstructionSetInfo& info : kInstructionSets) {
    if ((kTargets & info.highway_target) != 0) sets.push_back(info.set);
  }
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
