// The transposed convolution, with channels last. A matrix product gives what each pixel of x adds
// under each tap. The result is cut into bands along its first axis, so that no two threads add to
// one pixel, and a pixel takes its terms in the order of x.
#pragma once

#include "kernels/windows/convolution.hpp"

namespace gs::cpu {

// Plain data, for one size of input.
class TransposedConvolution {
 public:
  TransposedConvolution(const Device& device, const Filters& filters, const Window& window,
                        size_t batch);

  size_t scratch_count() const { return band_threads_ * rows_at_once_ * product_stride_; }

  // It takes no residual.
  void Run(Device& device, const ConvolutionOperands& operands) const;

 private:
  // A window on some of an image's pixels, with the places that reach them.
  struct Band {
    Window window;
    const float* x;
    float* y;
  };

  Band BandAt(const ConvolutionOperands& operands, size_t image, size_t index) const;
  void RunBand(Device& device, const ConvolutionOperands& operands, const Band& band,
               float* products) const;
  void AddPlaces(Device& device, const float* packed, const Band& band, Interval places,
                 float* products) const;

  Filters filters_;
  Window window_;
  size_t batch_;
  size_t bands_;  // Of each image.
  size_t band_threads_ = 1;
  size_t product_stride_;
  size_t rows_at_once_;
};

}  // namespace gs::cpu
