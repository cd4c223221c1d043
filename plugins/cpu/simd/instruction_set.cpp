// The table of capabilities: their names, and how a processor shows that it has each.
#include "simd/instruction_set.hpp"

#include <hwy/detect_targets.h>

#include "gearshift/cpp/error.hpp"
#include "gearshift/cpp/processor.hpp"

namespace gs::cpu {
namespace {

template <typename... Places>
constexpr uint64_t BitsAt(Places... places) {
  return ((uint64_t{1} << places) | ...);
}

struct VectorKind {
  Capability capability;
  const char* name;
  bool is_built;
  Processor needs;
};

// Best first. hwy::SupportedTargets knows too few extensions, and loading the library that has it
// spends over 4 ms on calibrating a timer.
constexpr VectorKind kVectorKinds[] = {
    // As AVX2, with F, DQ, BW and VL.
    {Capability::kAvx512,
     "avx512",
     (HWY_TARGETS & HWY_AVX3) != 0,
     {.leaf1_ecx = BitsAt(12, 28, 29),
      .leaf7_ebx = BitsAt(3, 5, 8, 16, 17, 30, 31),
      .xcr0 = BitsAt(1, 2, 5, 6, 7)}},
    // FMA, AVX and F16C; BMI, AVX2 and BMI2.
    {Capability::kAvx2,
     "avx2",
     (HWY_TARGETS & HWY_AVX2) != 0,
     {.leaf1_ecx = BitsAt(12, 28, 29), .leaf7_ebx = BitsAt(3, 5, 8), .xcr0 = BitsAt(1, 2)}},
    {Capability::kNeon, "neon", HWY_ARCH_ARM_A64 != 0, {.hwcap = BitsAt(1)}},
};

struct VectorExtension {
  Capability capability;
  const char* name;
  Capability extends;
  Processor needs;
};

constexpr VectorExtension kVectorExtensions[] = {
    {Capability::kAvx512Vnni, "avx512_vnni", Capability::kAvx512, {.leaf7_ecx = BitsAt(11)}},
    {Capability::kAvx512Bf16, "avx512_bf16", Capability::kAvx512, {.leaf7_1_eax = BitsAt(5)}},
    {Capability::kAmxInt8,
     "amx_int8",
     Capability::kAvx512,
     {.leaf7_edx = BitsAt(24, 25), .xcr0 = BitsAt(17, 18)}},
    {Capability::kAmxBf16,
     "amx_bf16",
     Capability::kAvx512,
     {.leaf7_edx = BitsAt(22, 24), .xcr0 = BitsAt(17, 18)}},
    {Capability::kAvxVnni, "avx_vnni", Capability::kAvx2, {.leaf7_1_eax = BitsAt(4)}},
    {Capability::kNeonDot, "asimddp", Capability::kNeon, {.hwcap = BitsAt(20)}},
    {Capability::kNeonI8mm, "i8mm", Capability::kNeon, {.hwcap2 = BitsAt(13)}},
};

InstructionSet AvailableSetNamed(std::string_view name) {
  std::string choices;
  for (const InstructionSet set : AvailableInstructionSets()) {
    if (name == NameOf(set)) return set;
    choices += StrCat(choices.empty() ? "" : ", ", FullNameOf(set));
  }
  Fail(GS_INVALID_ARGUMENT, "'", name, "' is not an instruction set of this processor, which has ",
       choices);
}

// The processor need not have it, so that one setting suits several machines.
Capability ExtensionRefusedBy(std::string_view word) {
  std::string choices;
  for (const VectorExtension& extension : kVectorExtensions) {
    const std::string refusal = StrCat("no-", extension.name);
    if (word == refusal) return extension.capability;
    choices += StrCat(choices.empty() ? "" : ", ", refusal);
  }
  Fail(GS_INVALID_ARGUMENT, "'", word, "' cannot follow an instruction set; these can: ", choices);
}

}  // namespace

const char* NameOf(InstructionSet set) {
  for (const VectorKind& kind : kVectorKinds) {
    if (set.Has(kind.capability)) return kind.name;
  }
  return "baseline";
}

std::string FullNameOf(InstructionSet set) {
  std::string names;
  for (const VectorExtension& extension : kVectorExtensions) {
    if (set.Has(extension.capability)) names += StrCat(names.empty() ? "" : " ", extension.name);
  }
  return names.empty() ? NameOf(set) : StrCat(NameOf(set), " (", names, ')');
}

std::vector<InstructionSet> InstructionSetsOf(const Processor& processor) {
  std::vector<InstructionSet> sets;
  for (const VectorKind& kind : kVectorKinds) {
    if (!kind.is_built || !processor.HasAllOf(kind.needs)) continue;
    InstructionSet& set = sets.emplace_back();
    set.Add(kind.capability);
    for (const VectorExtension& extension : kVectorExtensions) {
      if (extension.extends == kind.capability && processor.HasAllOf(extension.needs)) {
        set.Add(extension.capability);
      }
    }
  }
  sets.push_back(InstructionSet::kBaseline);
  return sets;
}

std::vector<InstructionSet> AvailableInstructionSets() {
  return InstructionSetsOf(ThisProcessor());
}

InstructionSet ParseInstructionSet(std::string_view text) {
  size_t comma = text.find(',');
  InstructionSet set = AvailableSetNamed(text.substr(0, comma));
  while (comma != std::string_view::npos) {
    text.remove_prefix(comma + 1);
    comma = text.find(',');
    set.Remove(ExtensionRefusedBy(text.substr(0, comma)));
  }
  return set;
}

}  // namespace gs::cpu
