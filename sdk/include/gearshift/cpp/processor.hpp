// What the processor says about itself, asked once. The CPU backend picks its kernels by these
// words, and all of them are part of the compile cache's key, so any kernel may depend on them.
#pragma once

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace gs {

// The words of other architectures are zero.
struct Processor {
  // x86's CPUID, by leaf and register.
  uint64_t leaf1_eax, leaf1_ecx, leaf1_edx;
  uint64_t leaf7_ebx, leaf7_ecx, leaf7_edx;
  uint64_t leaf7_1_eax, leaf7_1_edx;
  uint64_t xcr0;           // The registers that the operating system saves.
  uint64_t hwcap, hwcap2;  // Elsewhere, Linux answers for the processor.

  auto words() const { return std::bit_cast<std::array<uint64_t, sizeof(Processor) / 8>>(*this); }

  bool HasAllOf(const Processor& wanted) const {
    for (std::size_t i = 0; i < words().size(); ++i) {
      if ((wanted.words()[i] & ~words()[i]) != 0) return false;
    }
    return true;
  }
};

inline const Processor& ThisProcessor() {
  static const Processor kProcessor = []() -> Processor {
#if defined(__x86_64__)
    struct Registers {
      unsigned a, b, c, d;
    };
    const auto ask = [](unsigned leaf, unsigned subleaf) {
      Registers answer{};
      __get_cpuid_count(leaf, subleaf, &answer.a, &answer.b, &answer.c, &answer.d);
      return answer;
    };
    const Registers basic = ask(1, 0);  // Its ebx tells which core is asking.
    const Registers extended = ask(7, 0);
    const Registers newest = ask(7, 1);
    unsigned saved = 0;
    if ((basic.c & bit_OSXSAVE) != 0) asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
    return {basic.a,  basic.c,  basic.d, extended.b, extended.c, extended.d,
            newest.a, newest.d, saved,   0,          0};
#else
    Processor processor{};
    processor.hwcap = getauxval(AT_HWCAP);
    processor.hwcap2 = getauxval(AT_HWCAP2);
    return processor;
#endif
  }();
  return kProcessor;
}

}  // namespace gs
