// One expert, fc2(activation(fc1(x))), on packed weights. It knows nothing of routing.
#pragma once

#include <cstdint>
#include <span>

#include "gemm/gemm.hpp"
#include "moe/routines.hpp"

namespace gs::cpu {

inline constexpr size_t kMaxExpertTasks = UINT32_MAX;  // They are counted in 32 bits.

enum class ExpertActivation : uint8_t { kIdentity, kRelu, kGeluTanh, kSilu, kSwiglu };

struct ExpertLayer {
  const float* packed;  // In the PanelLayout of the layer's depth and columns.
  const float* bias;    // Optional.
};

struct ExpertWeights {
  ExpertLayer fc1;
  ExpertLayer fc2;
};

// What the experts of one node have in common. It is plain data.
struct ExpertForm {
  size_t fc1_columns() const { return activation == ExpertActivation::kSwiglu ? 2 * inner : inner; }
  size_t ScratchCount(size_t rows) const;

  // With one thread, it stays on its caller. A row's result depends neither on the threads nor on
  // the other rows. There is at least one task, and scratch has ScratchCount of them.
  void Run(Device& device, size_t threads, const ExpertWeights& weights,
           std::span<const gs_expert_task> tasks, float* scratch) const;

  size_t hidden;
  size_t inner;
  ExpertActivation activation;
  Swiglu swiglu;
};

}  // namespace gs::cpu
