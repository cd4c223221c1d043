// What follows the product in each Linear operator: the bias, the activation and the residual.
#pragma once

#include "gearshift/ops/products/linear.hpp"
#include "kernels/float_kernel.hpp"
#include "products/gemm.hpp"

namespace gs::cpu {

class LinearTail {
 public:
  struct Plan {
    GemmPlan gemm;
    // The epilogue cannot follow the residual's broadcast, so the product goes to the workspace.
    bool adds_afterwards;
    size_t product_offset;
  };

  LinearTail(const ProductInputs& inputs, ops::LinearActivation activation);

  Plan Prepare(const Launch& launch, GemmSizes sizes, WorkspaceLayout& workspace) const;

  // multiply(operands) computes the product, with no packed_b given.
  template <typename Multiply>
  void Run(const Launch& launch, const Plan& plan, const Multiply& multiply) const {
    const GemmOperands operands = Operands(launch, plan);
    multiply(operands);
    if (plan.adds_afterwards) AddResidual(launch, plan, operands.c);
  }

 private:
  GemmOperands Operands(const Launch& launch, const Plan& plan) const;
  void AddResidual(const Launch& launch, const Plan& plan, const float* product) const;

  Activation activation_;
  size_t bias_;
  size_t residual_;
};

}  // namespace gs::cpu
