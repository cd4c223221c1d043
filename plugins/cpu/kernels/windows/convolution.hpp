// Convolves images whose channels come last. Each place of the window is then a row of a matrix
// product, and the filters are its packed columns.
#pragma once

#include "gearshift/ops/windows/window.hpp"
#include "products/gemm.hpp"

namespace gs::cpu {

// The sizes of a convolution's weights, and their packed form.
struct Filters {
  Filters(InstructionSet packed_for, const gs_shape& weights, size_t group_count)
      : set(packed_for),
        groups(group_count),
        inputs(static_cast<size_t>(weights.sizes[1])),
        outputs(static_cast<size_t>(weights.sizes[0]) / groups),
        taps(ElementCount(weights, 2)) {}

  size_t depth() const { return taps * inputs; }
  bool is_depthwise() const { return inputs == 1 && outputs == 1; }
  size_t packed_count() const;

  // The weights may have any alignment.
  void Pack(Device& device, const float* weights, float* packed) const;

  InstructionSet set;
  size_t groups;
  size_t inputs;  // These two count the channels of one group.
  size_t outputs;
  size_t taps;
};

// y = relu(x * filters + bias + residual), where the last three steps are optional.
struct ConvolutionOperands {
  const float* x;
  const float* packed;
  const float* bias;
  const float* residual;
  bool relu;
  float* y;
  float* scratch;
};

// Plain data, for one size of input.
class Convolution {
 public:
  Convolution(const Device& device, const Filters& filters, const Window& window, size_t batch);

  const Filters& filters() const { return filters_; }
  const Window& window() const { return window_; }
  size_t scratch_count() const { return scratch_count_; }

  void Run(Device& device, const ConvolutionOperands& operands) const;

 private:
  void RunDepthwise(const ConvolutionOperands& operands, Interval rows) const;
  void RunStrip(Device& device, const ConvolutionOperands& operands, Interval rows,
                float* patches) const;
  void GatherPatches(const float* x, Interval rows, float* patches) const;

  Filters filters_;
  Window window_;
  size_t rows_;
  bool gathers_ = false;  // Otherwise the image's pixels are the product's rows as they lie.
  size_t patch_stride_ = 0;
  size_t strips_ = 1;
  bool shares_strips_ = false;  // Threads take whole strips, instead of parts of each.
  size_t scratch_count_ = 0;
};

}  // namespace gs::cpu
