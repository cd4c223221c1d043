// W or R of a recurrent operator, packed for the products with it.
#pragma once

#include <optional>

#include "gearshift/ops/recurrent/recurrent.hpp"
#include "products/integer_matrix.hpp"

namespace gs::cpu {

// Plain data. Each direction has one packed matrix, or two if some gates must wait for the others.
class GateWeights {
 public:
  // The first `early_gates` make the first matrix.
  GateWeights(const Launch& launch, const ops::Recurrent& op, size_t input, size_t early_gates);

  size_t input() const { return input_; }
  size_t depth() const { return depth_; }
  size_t columns() const { return columns_; }

  // In floats.
  size_t packed_count() const { return directions_ * direction_count_; }
  size_t ScratchCount(size_t rows) const;

  void Describe(gs_weight_form& form) const;
  void Pack(const Launch& launch, float* packed) const;

 private:
  friend class GateProduct;

  InstructionSet set_;
  size_t input_;
  size_t directions_;
  size_t depth_;
  size_t columns_;
  size_t early_columns_;
  size_t late_offset_;
  size_t direction_count_;
  std::optional<IntegerMatrix> bytes_;
};

// The product of some dense rows with one of those matrices. It may be run any number of times.
class GateProduct {
 public:
  struct Choice {
    const float* packed;  // All that GateWeights::Pack wrote.
    size_t direction;
    bool is_late;
    size_t rows;
    size_t threads;
    float* scratch;
  };

  GateProduct(const Launch& launch, const GateWeights& weights, const Choice& choice);

  // It writes its own gates' columns of `sums`, whose rows have those of all gates. The optional
  // bias has as many. Quantised weights have the rows rounded over the range of them all.
  void Run(const float* rows, const float* bias, float* sums) const;

 private:
  void RunOnBytes(const IntegerMatrix& matrix, GemmOperands operands) const;

  Device& device_;
  const GateWeights& weights_;
  size_t first_column_;
  GemmPlan plan_;
  const float* packed_;
  float* scratch_;
};

}  // namespace gs::cpu
