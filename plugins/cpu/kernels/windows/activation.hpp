// A convolution's activation. Bounds are applied in registers, and a curve by the element-wise
// operator's own loop, while a strip of the result is in cache.
#pragma once

#include <limits>
#include <span>

#include "gearshift/ops/windows/conv.hpp"
#include "kernels/loops.hpp"

namespace gs::cpu {

class ImageActivation {
 public:
  ImageActivation() = default;

  ImageActivation(InstructionSet set, const ops::ConvActivation& given)
      : parameters_(given.parameters) {
    const auto loop = [&](general::Operation operation) { loop_ = VectorLoop(set, operation); };
    using Kind = ops::ConvActivation::Kind;
    switch (given.kind) {
      case Kind::kNone: break;
      case Kind::kRelu: parameters_ = {0, kInfinity}; [[fallthrough]];
      case Kind::kClip:
        only_clips_ = true;
        loop(general::Operation::kClip);
        break;
      case Kind::kLeakyRelu: loop(general::Operation::kLeakyRelu); break;
      case Kind::kSigmoid: loop(general::Operation::kSigmoid); break;
      case Kind::kHardSigmoid: loop(general::Operation::kHardSigmoid); break;
      case Kind::kHardSwish: loop(general::Operation::kHardSwish); break;
      case Kind::kTanh: loop(general::Operation::kTanh); break;
      case Kind::kGelu: loop(general::Operation::kGelu); break;
      case Kind::kSilu:
        parameters_[0] = 1;
        loop(general::Operation::kSwish);
        break;
    }
  }

  bool clips() const { return only_clips_; }
  float lowest() const { return only_clips_ ? parameters_[0] : -kInfinity; }
  float highest() const { return only_clips_ ? parameters_[1] : kInfinity; }

  // For values that have met the bounds.
  void ApplyCurve(std::span<float> values) const {
    if (!only_clips_) Apply(values);
  }

  void Apply(std::span<float> values) const {
    if (loop_ == nullptr) return;
    std::array<float, 2> parameters = parameters_;
    loop_({.dense = values.data(),
           .rows = 1,
           .columns = values.size(),
           .operands = {{{.data = values.data(), .column_stride = 1},
                         {.data = parameters.data()},
                         {.data = parameters.data() + 1}}}});
  }

 private:
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  general::TileLoop* loop_ = nullptr;
  std::array<float, 2> parameters_{};
  bool only_clips_ = false;
};

}  // namespace gs::cpu
