// The launches of a matrix product or a convolution, with what follows it.
#pragma once

#include <optional>

#include "operators/general/mapping.hpp"

namespace gs::gpu::general {

// It is of the output's type.
struct ProductForm {
  // Of dense matrices, with nothing added.
  ProductForm(int64_t rows, int64_t depth, int64_t columns);

  Product product;
  Walk matrices = StartWalk();  // With the operands a, b and y.
  bool transposes_b = false;    // b is [columns, depth].
  OperationCode curve = kCopy;  // Or kGelu or kGeluTanh.
  std::optional<Sliding> window;
};

struct ProductOperands {
  gs_memory a{}, b{}, bias{}, addend{}, y{};
};

class Multiplication {
 public:
  // Takes its workspace after the bytes that are taken already.
  Multiplication(const Launch& launch, const ProductForm& form, size_t& workspace_bytes);

  // For a product of this shape, and an addend that broadcasts against it in any way.
  static Multiplication Adding(const Launch& launch, ProductForm form, const gs_shape& shape,
                               const gs_shape& addend, size_t& workspace_bytes);

  void Run(const Launch& launch, const ProductOperands& operands) const;

 private:
  // A pass of its own, after the product has gone to the workspace.
  struct LateSum {
    Mapping mapping;
    Walk walk;
    size_t offset;
    bool applies_relu;
  };

  void Multiply(const Launch& launch, const ProductOperands& operands) const;

  ProductForm form_;
  Program* program_;
  Grid grid_;
  bool is_direct_;
  Program* join_ = nullptr;  // If the chunks of the depth are shared among work-groups.
  size_t chunks_offset_ = 0;
  std::optional<LateSum> late_sum_;
};

// Returns the offset of a new part of the workspace.
size_t TakeWorkspace(size_t& workspace_bytes, size_t bytes);

}  // namespace gs::gpu::general
