// Random numbers that are the same on every machine, which <random>'s distributions are not.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace gs::hotspot {

// SplitMix64.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  // For a limit from 1 to 2^32.
  size_t Below(size_t limit) { return (Next() >> 32) * limit >> 32; }
  bool OneIn(size_t chances) { return Below(chances) == 0; }
  auto Pick(const auto& items) { return items[Below(items.size())]; }

  // Exceeds a whole number n with probability 2^-n. It needs no logarithm, whose last bit differs
  // between libraries.
  double Exponential() {
    const uint64_t bits = Next();
    return std::countl_zero(bits) + static_cast<double>(bits & 0xffff) / 0x10000;
  }

 private:
  uint64_t state_;
};

}  // namespace gs::hotspot
