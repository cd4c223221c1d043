// One expert, fc2(activation(fc1(x))), on packed weights. It knows nothing of routing.
#pragma once

#include <cstdint>
#include <span>

#include "gemm/gemm.hpp"
#include "moe/routines.hpp"

namespace gs::cpu {

enum class ExpertActivation : uint8_t { kIdentity, kRelu, kGeluTanh, kSilu, kSwiglu };

struct ExpertLayer {
  const float* packed;  // In the PanelLayout of the layer's depth and columns.
  const float* bias;    // Optional.
};

struct ExpertOperands {
  ExpertLayer fc1;
  ExpertLayer fc2;
  const float* x;                    // [any number, hidden]
  std::span<const uint32_t> tokens;  // The rows of x to take.
  float* y;                          // [tokens.size(), hidden]
  float* scratch;                    // ScratchCount(tokens.size()) floats.
};

// What the experts of one node have in common. It is plain data.
struct ExpertForm {
  size_t fc1_columns() const { return activation == ExpertActivation::kSwiglu ? 2 * inner : inner; }
  size_t ScratchCount(size_t rows) const;

  // With one thread, it stays on its caller. A row's result depends neither on the threads nor on
  // the other rows.
  void Run(Device& device, size_t threads, const ExpertOperands& operands) const;

  size_t hidden;
  size_t inner;
  ExpertActivation activation;
  Swiglu swiglu;
};

}  // namespace gs::cpu
