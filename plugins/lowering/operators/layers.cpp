// Shapes of matrix products, normalisations and the two operators that fusion emits.
#include "operators/builtin.hpp"
#include "operators/checks.hpp"

namespace gs::lowering {
namespace {

struct MatMul {
  explicit MatMul(Node node) { RequireArity(node, 2); }

  void Infer(Node node) const {
    const gs_tensor& a = TypedInput(node, 0, kNumbers);
    node.SetOutput(0, a.type, MatMulShape(a.shape, InputLike(node, 1, a).shape));
  }
};

gs_shape MatrixShape(const char* name, const gs_shape& shape, bool transposed) {
  Require(shape.rank == 2, name, " must be a matrix, but has shape ", shape);
  return transposed ? MakeShape({shape.sizes[1], shape.sizes[0]}) : shape;
}

struct Gemm {
  explicit Gemm(Node node)
      : transposes_a(node.Int("transA", 0) != 0), transposes_b(node.Int("transB", 0) != 0) {
    RequireArity(node, 2, 1);
  }

  void Infer(Node node) const {
    const gs_tensor& a = TypedInput(node, 0, kNumbers);
    const gs_shape shape = MatMulShape(MatrixShape("A", a.shape, transposes_a),
                                       MatrixShape("B", InputLike(node, 1, a).shape, transposes_b));
    if (node.HasInput(2)) RequireBroadcastsTo("C", InputLike(node, 2, a).shape, shape);
    node.SetOutput(0, a.type, shape);
  }

  bool transposes_a;
  bool transposes_b;
};

struct Linear {
  explicit Linear(Node node) : transposes_weight(node.Int("transB", 0) != 0) {
    RequireArity(node, 2, 2);
    const std::string_view name = node.String("activation", "none");
    Require(name == "none" || name == "relu" || name == "gelu" || name == "gelu_tanh",
            "activation is '", name, "', not none, relu, gelu or gelu_tanh");
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kNumbers);
    const gs_shape weight = MatrixShape("weight", InputLike(node, 1, x).shape, transposes_weight);
    gs_shape shape = MatMulShape(x.shape, weight);
    if (node.HasInput(2)) {
      const gs_shape& bias = InputLike(node, 2, x).shape;
      Require(bias.rank == 1 && MayBeEqual(bias.sizes[0], weight.sizes[1]), "bias has shape ", bias,
              ", but the product has shape ", shape);
    }
    if (node.HasInput(3)) shape = Broadcast(shape, InputLike(node, 3, x).shape);
    node.SetOutput(0, x.type, shape);
  }

  bool transposes_weight;
};

struct Attention {
  explicit Attention(Node node)
      : q_order(node, "q_perm"),
        k_order(node, "k_perm"),
        v_order(node, "v_perm"),
        output_order(node, "output_perm") {
    RequireArity(node, 3, 1);
    for (const char* name : {"q_perm", "k_perm", "v_perm", "output_perm"}) {
      Require(node.Ints(name).size() == kRank, name, " must order ", kRank, " axes");
    }
  }

  void Infer(Node node) const {
    const gs_tensor& q = TypedInput(node, 0, kFloats);
    gs_shape scores =
        MatMulShape(q_order.Apply(q.shape), k_order.Apply(InputLike(node, 1, q).shape));
    if (node.HasInput(3)) {
      const gs_shape& mask = InputLike(node, 3, q).shape;
      Require(mask.rank <= kRank, "mask has shape ", mask, ", with more than ", kRank, " axes");
      scores = Broadcast(scores, mask);
    }
    const gs_shape context = MatMulShape(scores, v_order.Apply(InputLike(node, 2, q).shape));
    node.SetOutput(0, q.type, output_order.Apply(context));
  }

  static constexpr size_t kRank = 4;
  Permutation q_order;
  Permutation k_order;
  Permutation v_order;
  Permutation output_order;
};

struct Softmax {
  explicit Softmax(Node node) : axis(node.Int("axis", node.opset() >= 13 ? -1 : 1)) {
    RequireArity(node, 1);
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kFloats);
    ResolveAxis(axis, x.shape.rank);
    node.SetOutput(0, x.type, x.shape);
  }

  int64_t axis;
};

struct LayerNormalization {
  explicit LayerNormalization(Node node)
      : axis(node.Int("axis", -1)),
        statistics_type(TypeFromAttribute(node.Int("stash_type", GS_FLOAT32))) {
    RequireArity(node, 2, 1, 3);
    Require(Contains(kFloats, statistics_type), "stash_type must be ", kFloats.name);
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kFloats);
    RequireBroadcastsTo("Scale", InputLike(node, 1, x).shape, x.shape);
    if (node.HasInput(2)) RequireBroadcastsTo("B", InputLike(node, 2, x).shape, x.shape);
    gs_shape statistics = x.shape;
    std::fill(statistics.sizes + ResolveAxis(axis, x.shape.rank), statistics.sizes + x.shape.rank,
              1);
    node.SetOutput(0, x.type, x.shape);
    node.SetOutput(1, statistics_type, statistics);
    node.SetOutput(2, statistics_type, statistics);
  }

  int64_t axis;
  gs_type statistics_type;
};

struct RmsNormalization {
  explicit RmsNormalization(Node node) : axis(node.Int("axis", -1)) { RequireArity(node, 2); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kFloats);
    const gs_tensor& scale = TypedInput(node, 1, kFloats);
    ResolveAxis(axis, x.shape.rank);
    RequireBroadcastsTo("scale", scale.shape, x.shape);
    node.SetOutput(0, scale.type, x.shape);
  }

  int64_t axis;
};

}  // namespace

void AddLayerOperators(OperatorSet& set) {
  set.AddOperator<MatMul>("", "MatMul");
  set.AddOperator<Gemm>("", "Gemm", {.first_opset = 7});
  set.AddOperator<Softmax>("", "Softmax");
  set.AddOperator<Softmax>("", "LogSoftmax");
  set.AddOperator<LayerNormalization>("", "LayerNormalization", {.first_opset = 17});
  set.AddOperator<RmsNormalization>("", "RMSNormalization", {.first_opset = 23});
  set.AddOperator<Linear>("gearshift", "Linear");
  set.AddOperator<Attention>("gearshift", "Attention");
}

}  // namespace gs::lowering
