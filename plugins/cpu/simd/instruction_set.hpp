// The instruction sets that kernels are built for. Each device uses one of them.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace gs::cpu {

// Best first. The baseline is scalar code, which any processor runs.
enum class InstructionSet : uint8_t { kAvx512, kAvx2, kNeon, kBaseline };

// "avx512", "avx2", "neon" or "baseline".
const char* NameOf(InstructionSet set);

// Those that this build has and this processor runs, best first. Never empty.
std::vector<InstructionSet> AvailableInstructionSets();

// Refuses a name that is not of an available set.
InstructionSet ParseInstructionSet(std::string_view name);

}  // namespace gs::cpu
