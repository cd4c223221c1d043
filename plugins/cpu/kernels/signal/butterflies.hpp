// One pass of a Stockham transform, on each instruction set.
#pragma once

#include <array>
#include <complex>
#include <cstddef>

#include "simd/instruction_set.hpp"

namespace gs::cpu {

// Complex numbers, with the two parts in arrays of their own.
struct SplitComplex {
  std::complex<double> operator[](size_t i) const { return {real[i], imaginary[i]}; }
  void Set(size_t i, std::complex<double> value) const {
    real[i] = value.real();
    imaginary[i] = value.imag();
  }

  double* real;
  double* imaginary;
};

// Splits `run` interleaved transforms of radix * count points into radix times as many of count
// points. Passes that end with a count of 1 leave the spectra in order.
struct FourierPass {
  SplitComplex from;
  SplitComplex to;
  size_t count;
  size_t run;
  SplitComplex roots;  // Of unity, clockwise. Every root_step-th is one of this pass's length.
  size_t root_step;
};

struct Butterfly {
  size_t radix;
  void (*run)(const FourierPass& pass);
};

// In the order in which they are best taken.
using Butterflies = std::array<Butterfly, 5>;

const Butterflies& ButterfliesFor(InstructionSet set);

}  // namespace gs::cpu
