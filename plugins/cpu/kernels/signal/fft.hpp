// The discrete Fourier transform of any length, in float64 and in n log n steps.
#pragma once

#include "kernels/signal/butterflies.hpp"

namespace gs::cpu {

// Plain data. It transforms several lines at once, which lie interleaved: point by point, and
// within a point line by line. A length with a prime factor above 7 becomes a convolution with a
// chirp, by Bluestein's method.
class Fft {
 public:
  Fft(InstructionSet set, size_t length);

  size_t length() const { return length_; }

  // In doubles.
  size_t TableCount() const;
  size_t ScratchCount(size_t lines) const { return 4 * ArrayCount(lines); }

  // The scratch is that of one line.
  void WriteTables(double* tables, double* scratch) const;

  // Where Transform expects its lines.
  SplitComplex InputIn(double* scratch, size_t lines) const {
    return {scratch, scratch + ArrayCount(lines)};
  }

  // Returns where in the scratch the spectra lie.
  SplitComplex Transform(double* tables, double* scratch, size_t lines) const;

 private:
  struct Tables {
    SplitComplex roots;
    SplitComplex filter;  // The spectrum of what the signal is convolved with.
    SplitComplex chirp;
  };

  bool convolves() const { return padded_ != length_; }
  size_t ArrayCount(size_t lines) const;
  Tables TablesIn(double* tables) const;
  // Of padded_ points. The two swap until `data` has the result.
  void RunPasses(SplitComplex roots, SplitComplex& data, SplitComplex& spare, size_t lines) const;

  const Butterflies* butterflies_;
  size_t length_;
  size_t padded_;
};

}  // namespace gs::cpu
