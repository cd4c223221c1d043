// Convolves images of floats whose channels come last.
#pragma once

#include "kernels/windows/activation.hpp"
#include "kernels/windows/patches.hpp"

namespace gs::cpu {

// y = activation(x * filters + bias + residual), where the last three steps are optional.
struct ConvolutionOperands {
  const float* x;
  const float* packed;
  const float* bias;
  const float* residual;
  ImageActivation activation;
  float* y;
  float* scratch;
};

// Plain data, for one size of input.
class Convolution {
 public:
  Convolution(const Device& device, const Filters& filters, const Window& window, size_t batch);

  size_t scratch_count() const {
    return filters_.is_depthwise() || is_direct_ ? 0 : patches_.scratch_bytes() / sizeof(float);
  }

  void Run(Device& device, const ConvolutionOperands& operands) const;

 private:
  void RunDepthwise(const ConvolutionOperands& operands, Interval rows) const;
  void RunDirectly(const ConvolutionOperands& operands, Interval rows) const;
  void RunStrip(Device& device, const ConvolutionOperands& operands, Interval rows,
                size_t thread) const;

  Filters filters_;
  Patches patches_;
  bool is_direct_;  // It reads the image where it lies.
};

}  // namespace gs::cpu
