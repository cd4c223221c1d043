// One instruction set's loops over the channels of pixels.
#pragma once

#include "kernels/windows/convolution.hpp"
#include "kernels/windows/taps.hpp"

namespace gs::cpu {

inline constexpr size_t kNoPixel = SIZE_MAX;

// One group's channels of an image, as bytes.
struct PatchSource {
  const uint8_t* x;
  size_t pixel_bytes;
  size_t tap_bytes;
  uint8_t flip;  // Each byte is xored with it.
};

// What each place of a transposed convolution adds to the pixels under its taps.
struct Scattering {
  MatrixView rows;  // For each place, a product for each tap and channel.
  MatrixView
      weights;  // If given, by tap. A row is then one pixel, which they have yet to multiply.
  size_t channels;
  float* y;
  size_t y_stride;
};

// A panel of one group's filters, and the channels that it reads and writes.
struct DirectPanel {
  const float* x;
  size_t x_stride;
  size_t inputs;
  std::span<const float> filters;
  Interval channels;
  size_t y_stride;
};

// Those that write y leave out the activation's curve.
struct VisionRoutines {
  void (*convolve)(const ConvolutionOperands& operands, const DirectPanel& panel,
                   const PlaceRun& run);
  // With a filter for each channel.
  void (*convolve_channels)(const ConvolutionOperands& operands, const PlaceRun& run,
                            size_t channels);
  // Writes the taps that lie on the image, into a row for each place.
  void (*gather_patches)(const PatchSource& source, const PlaceRun& run, uint8_t* to,
                         size_t to_stride);
  void (*scatter_products)(const Scattering& scattering, const PlaceRun& run);

  // Winograd's transform of four by four pixels, into a row of each of sixteen planes.
  void (*spread_patch)(const float* const* pixels, size_t channels, float* to, size_t plane_stride);
  // The transform back, to two by two pixels of y, some of which may be kNoPixel. False if a sum is
  // not finite.
  bool (*join_sums)(const ConvolutionOperands& operands, MatrixView planes, const size_t* pixels,
                    size_t channels);
};

const VisionRoutines& VisionRoutinesFor(InstructionSet set);

}  // namespace gs::cpu
