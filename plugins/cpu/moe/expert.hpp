// One expert, fc2(activation(fc1(x))), on packed weights. It knows nothing of routing.
#pragma once

#include <cstdint>
#include <span>

#include "moe/routines.hpp"
#include "products/narrow/model_weights.hpp"

namespace gs::cpu {

inline constexpr size_t kMaxExpertTasks = UINT32_MAX;  // They are counted in 32 bits.

using ops::ExpertActivation;

struct ExpertLayer {
  PackedParts packed;
  const float* bias;  // Optional.
};

using ExpertWeights = std::array<ExpertLayer, 2>;  // Of fc1 and fc2.

// What the experts of one node have in common. It is plain data.
struct ExpertForm {
  size_t fc1_columns() const { return products[0].form.columns; }
  size_t ScratchCount(size_t rows) const;

  // With one thread, it stays on its caller. A row's result depends neither on the threads nor on
  // the other rows. There is at least one task, and scratch has ScratchCount of them.
  void Run(Device& device, size_t threads, const ExpertWeights& weights,
           std::span<const gs_expert_task> tasks, float* scratch) const;

  size_t hidden;
  size_t inner;
  ExpertActivation activation;
  Swiglu swiglu;
  std::array<ModelWeights, 2> products;
};

}  // namespace gs::cpu
