// MatMul and Gemm.
#pragma once

#include "gearshift/ops/checks.hpp"

namespace gs::ops {

inline gs_shape MatrixShape(const char* name, const gs_shape& shape, bool transposed) {
  Require(shape.rank == 2, name, " must be a matrix, but has shape ", shape);
  return transposed ? MakeShape({shape.sizes[1], shape.sizes[0]}) : shape;
}

struct MatMul {
  enum Input : size_t { kA, kB };

  static void Check(Node node) { RequireArity(node, 2); }

  static void Infer(Node node) {
    const gs_tensor& a = TypedInput(node, kA, kNumbers);
    node.SetOutput(0, a.type, MatMulShape(a.shape, InputLike(node, kB, a).shape));
  }
};

// alpha * A * B + beta * C
struct Gemm {
  enum Input : size_t { kA, kB, kC };

  explicit Gemm(Attributes given)
      : alpha(given.Float("alpha", 1)),
        beta(given.Float("beta", 1)),
        transposes_a(given.Flag("transA")),
        transposes_b(given.Flag("transB")) {
    if (!given.is_microsoft()) given.Ignore({"broadcast"});  // Since opset 7, C always may.
  }

  static void Check(Node node) { RequireArity(node, 2, 1); }

  void Infer(Node node) const {
    const gs_tensor& a = TypedInput(node, kA, kNumbers);
    const gs_shape shape =
        MatMulShape(MatrixShape("A", a.shape, transposes_a),
                    MatrixShape("B", InputLike(node, kB, a).shape, transposes_b));
    if (node.HasInput(kC)) RequireBroadcastsTo("C", InputLike(node, kC, a).shape, shape);
    node.SetOutput(0, a.type, shape);
  }

  float alpha;
  float beta;
  bool transposes_a;
  bool transposes_b;
};

}  // namespace gs::ops
