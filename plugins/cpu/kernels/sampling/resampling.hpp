// Turns [lines, pixels, inner] into [lines, places, inner], by a table of what each place takes.
#pragma once

#include "device.hpp"
#include "gearshift/cpp/tensor.hpp"
#include "kernels/rows.hpp"

namespace gs::cpu {

class ResampledAxis {
 public:
  static size_t TableBytes(size_t places, size_t taps) {
    return RoundUp(places * taps * sizeof(WeightedPixel), kCacheLineBytes);
  }

  // No place takes anything yet.
  ResampledAxis(size_t lines, size_t pixels, size_t places, size_t inner, size_t taps, void* table);

  // A place takes at most `taps` different pixels, in their order.
  void Add(size_t place, size_t pixel, float weight);

  // With one tap, which is copied.
  void Pick(Device& device, gs_type type, const void* x, void* y) const;
  void Blend(Device& device, const float* x, float* y) const;

 private:
  // Calls body(line, some of its places).
  template <typename Body>
  void ForEachPart(Device& device, const Body& body) const;

  // Where a line's elements lie side by side, some lines are turned so that a vector spans them.
  void BlendTurned(InstructionSet set, const float* x, float* y, size_t lines) const;

  size_t lines_;
  size_t pixels_;
  size_t places_;
  size_t inner_;
  size_t taps_;
  std::span<WeightedPixel> table_;
};

}  // namespace gs::cpu
