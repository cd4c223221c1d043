// The launches that copy elements to other places, whatever their type.
#pragma once

#include "operators/general/common.hpp"

namespace gs::gpu::general {

// Fills a dense tensor from a walk's first operand, which begins at the element `first`.
class StridedCopy {
 public:
  StridedCopy(const Launch& launch, gs_type type, const Walk& walk, int64_t first = 0);

  // Of each of a batch of matrices.
  static StridedCopy Transposing(const Launch& launch, gs_type type, int64_t batch, int64_t rows,
                                 int64_t columns);

  void Run(const Launch& launch, gs_memory source, gs_memory target) const;

 private:
  void WidenUnit();
  bool PlanTurn();

  Walk walk_;
  size_t unit_bytes_;
  int64_t first_;
  Program* program_;
  // If the copy transposes matrices, over which the walk then goes.
  size_t rows_ = 0;
  size_t columns_ = 0;
  size_t row_step_ = 0;
  size_t column_step_ = 0;
};

// Each row of a whole is one row of every part, side by side. Rows begin at the axis.
class PartsCopy {
 public:
  enum class Way : uint8_t { kSplit, kJoin };

  explicit PartsCopy(const Launch& launch);

  void Run(const Launch& launch, Way way, const gs_tensor& whole,
           std::span<const gs_tensor* const> parts, size_t axis) const;

 private:
  Program* program_;
};

}  // namespace gs::gpu::general
