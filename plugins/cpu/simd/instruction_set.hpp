// What kernels may ask of the processor, as bits. Each device has one set of them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gs {
struct Processor;
}

namespace gs::cpu {

// Each kind of vector, for which every SIMD file is built, and then its extensions.
enum class Capability : uint8_t {
  kAvx512,
  kAvx512Vnni,
  kAvx512Bf16,
  kAmxInt8,  // Linux also wants a process to ask before it uses AMX's tiles.
  kAmxBf16,
  kAvx2,
  kAvxVnni,
  kNeon,
  kNeonDot,
  kNeonI8mm,
};

// At most one kind of vector, and some of its extensions.
class InstructionSet {
 public:
  static const InstructionSet kBaseline;  // Scalar code, which any processor runs.

  constexpr bool Has(Capability capability) const { return (bits_ & BitOf(capability)) != 0; }
  constexpr void Add(Capability capability) { bits_ |= BitOf(capability); }
  constexpr void Remove(Capability capability) { bits_ &= ~BitOf(capability); }

  bool operator==(const InstructionSet&) const = default;

 private:
  static constexpr uint32_t BitOf(Capability capability) {
    return uint32_t{1} << static_cast<uint32_t>(capability);
  }

  uint32_t bits_ = 0;
};

inline constexpr InstructionSet InstructionSet::kBaseline{};

// Of its vectors: "avx512", "avx2", "neon" or "baseline".
const char* NameOf(InstructionSet set);
// With its extensions, as Linux names them: "avx512 (avx512_vnni avx512_bf16)".
std::string FullNameOf(InstructionSet set);

// One for each kind of vector that this build has and the processor runs, with every extension that
// it runs. The best comes first, and the baseline last.
std::vector<InstructionSet> InstructionSetsOf(const Processor& processor);
std::vector<InstructionSet> AvailableInstructionSets();

// The name of an available set, and any extensions to do without: "avx512,no-avx512_vnni".
InstructionSet ParseInstructionSet(std::string_view text);

}  // namespace gs::cpu
