// Shapes of matrix products, normalisations and fused activations.
#include "operators/builtin.hpp"
#include "operators/heads.hpp"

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

gs_shape StatisticsShape(gs_shape shape, int64_t axis) {
  std::fill(shape.sizes + ResolveAxis(axis, shape.rank), shape.sizes + shape.rank, 1);
  return shape;
}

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
    const gs_shape statistics = StatisticsShape(x.shape, axis);
    node.SetOutput(0, x.type, x.shape);
    node.SetOutput(1, statistics_type, statistics);
    node.SetOutput(2, statistics_type, statistics);
  }

  int64_t axis;
  gs_type statistics_type;
};

// ONNX Runtime's SimplifiedLayerNormalization can also give the inverse deviations.
template <size_t kMaxOutputs>
struct RmsNormalization {
  explicit RmsNormalization(Node node) : axis(node.Int("axis", -1)) {
    RequireKnownAttributes(node, {"axis", "epsilon", "stash_type"});
    RequireArity(node, 2, 0, kMaxOutputs);
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kFloats);
    const gs_tensor& scale = TypedInput(node, 1, kFloats);
    RequireBroadcastsTo("scale", scale.shape, x.shape);
    node.SetOutput(0, scale.type, x.shape);
    node.SetOutput(1, GS_FLOAT32, StatisticsShape(x.shape, axis));
  }

  int64_t axis;
};

// The inputs from `first` on, where present, each hold one element for each of x's columns.
void RequireRows(Node node, size_t first, const gs_tensor& x) {
  for (size_t input = first; input < node.input_count(); ++input) {
    if (!node.HasInput(input)) continue;
    const gs_shape& shape = InputLike(node, input, x).shape;
    Require(
        x.shape.rank > 0 && shape.rank == 1 && MayBeEqual(shape.sizes[0], SizeFromEnd(x.shape, 1)),
        "input ", input, " has shape ", shape, ", but must be one row of ", x.shape);
  }
}

template <size_t kOptionalInputs>
struct SkipNormalization {
  explicit SkipNormalization(Node node) {
    RequireKnownAttributes(node, {"epsilon"});
    RequireArity(node, 3, kOptionalInputs, 4);
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kFloats);
    const gs_shape& skip = InputLike(node, 1, x).shape;
    Require(x.shape.rank == 2 || x.shape.rank == 3, "input has shape ", x.shape,
            ", but must have 2 or 3 axes");
    RequireBroadcastsTo("skip", skip, x.shape);
    Require(skip.rank >= 2 && MayBeEqual(SizeFromEnd(skip, 1), SizeFromEnd(x.shape, 1)) &&
                MayBeEqual(SizeFromEnd(skip, 2), SizeFromEnd(x.shape, 2)),
            "skip has shape ", skip, ", but may differ from ", x.shape, " only in the batch");
    RequireRows(node, 2, x);
    node.SetOutput(0, x.type, x.shape);
    node.SetOutput(1, GS_FLOAT32, StatisticsShape(x.shape, -1));
    node.SetOutput(2, GS_FLOAT32, StatisticsShape(x.shape, -1));
    node.SetOutput(3, x.type, x.shape);
  }
};

struct EmbedNormalization {
  explicit EmbedNormalization(Node node) {
    RequireKnownAttributes(node, {"epsilon", "mask_index_type"});
    RequireArity(node, 1, 8, 3);
    Require(node.HasInput(1) == node.HasInput(4), "segment ids and their embedding come together");
  }

  void Infer(Node node) const {
    const gs_shape& ids = TypedInput(node, 0, kOnlyInt32).shape;
    const gs_tensor& words = TypedInput(node, 2, kFloats);
    RequireShape("input_ids", ids, UnknownShape(2));
    RequireShape("word_embedding", words.shape, UnknownShape(2));
    const int64_t width = words.shape.sizes[1];
    const gs_shape table = MakeShape({GS_UNKNOWN_SIZE, width});
    RequireShape("position_embedding", InputLike(node, 3, words).shape, table);
    RequireShape("gamma", InputLike(node, 5, words).shape, MakeShape({width}));
    RequireShape("beta", InputLike(node, 6, words).shape, MakeShape({width}));
    if (node.HasInput(1)) {
      RequireShape("segment_ids", TypedInput(node, 1, kOnlyInt32).shape, ids);
      RequireShape("segment_embedding", InputLike(node, 4, words).shape, table);
    }
    if (node.HasInput(7)) RequireShape("mask", TypedInput(node, 7, kOnlyInt32).shape, ids);
    if (node.HasInput(8)) {
      const gs_shape& positions = TypedInput(node, 8, kOnlyInt32).shape;
      RequireShape("position_ids", positions, MakeShape({GS_UNKNOWN_SIZE, ids.sizes[1]}));
      RequireBroadcastsTo("position_ids", positions, ids);
    }
    const gs_shape shape = MakeShape({ids.sizes[0], ids.sizes[1], width});
    node.SetOutput(0, words.type, shape);
    node.SetOutput(1, GS_INT32, MakeShape({ids.sizes[0]}));
    node.SetOutput(2, words.type, shape);
  }
};

// Its second input is a bias.
template <size_t kRequiredInputs, size_t kOptionalInputs>
struct BiasedActivation {
  explicit BiasedActivation(Node node) {
    RequireKnownAttributes(node, {node.op() == "QuickGelu" ? "alpha" : ""});
    RequireArity(node, kRequiredInputs, kOptionalInputs);
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, 0, kFloats);
    RequireRows(node, 1, x);
    node.SetOutput(0, x.type, x.shape);
  }
};

struct GatedSilu {
  explicit GatedSilu(Node node) { RequireArity(node, 2); }

  void Infer(Node node) const {
    const gs_tensor& gate = TypedInput(node, 0, kFloats);
    node.SetOutput(0, gate.type, Broadcast(gate.shape, InputLike(node, 1, gate).shape));
  }
};

}  // namespace

void AddLayerOperators(OperatorSet& set) {
  set.AddOperator<MatMul>("", "MatMul");
  set.AddOperator<Gemm>("", "Gemm", {.first_opset = 7});
  set.AddOperator<Softmax>("", "Softmax");
  set.AddOperator<Softmax>("", "LogSoftmax");
  set.AddOperator<Softmax>("", "Hardmax");
  set.AddOperator<LayerNormalization>("", "LayerNormalization", {.first_opset = 17});
  set.AddOperator<RmsNormalization<1>>("", "RMSNormalization", {.first_opset = 23});
  set.AddOperator<RmsNormalization<2>>("", "SimplifiedLayerNormalization");
  set.AddOperator<EmbedNormalization>("com.microsoft", "EmbedLayerNormalization");
  set.AddOperator<SkipNormalization<2>>("com.microsoft", "SkipLayerNormalization");
  set.AddOperator<SkipNormalization<1>>("com.microsoft", "SkipSimplifiedLayerNormalization");
  set.AddOperator<BiasedActivation<1, 0>>("com.microsoft", "Gelu");
  set.AddOperator<BiasedActivation<1, 0>>("com.microsoft", "QuickGelu");
  set.AddOperator<BiasedActivation<1, 1>>("com.microsoft", "FastGelu");
  set.AddOperator<BiasedActivation<2, 0>>("com.microsoft", "BiasGelu");
  set.AddOperator<Linear>("gearshift", "Linear");
  set.AddOperator<GatedSilu>("gearshift", "GatedSilu");
}

}  // namespace gs::lowering
