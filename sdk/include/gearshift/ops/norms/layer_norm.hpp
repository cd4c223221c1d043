// LayerNormalization and RMSNormalization, also as ONNX Runtime names and fuses them.
#pragma once

#include "gearshift/ops/checks.hpp"

namespace gs::ops {

inline gs_shape StatisticsShape(gs_shape shape, int64_t axis) {
  std::fill(shape.sizes + ResolveAxis(axis, shape.rank), shape.sizes + shape.rank, 1);
  return shape;
}

// A row is the axis and all that follow it.
struct RowNormalization {
  enum Input : size_t { kX, kScale, kBias };

  explicit RowNormalization(Attributes given)
      : axis(given.Int("axis", -1)),
        epsilon(given.Float("epsilon", 1e-5F)),
        statistics_type(TypeAttribute(given, "stash_type", GS_FLOAT32)) {
    Require(Contains(kFloats, statistics_type), "stash_type must be ", kFloats.name);
  }

  int64_t axis;
  float epsilon;
  gs_type statistics_type;
};

struct LayerNormalization : RowNormalization {
  enum Output : size_t { kMean = 1, kInverseDeviation };

  using RowNormalization::RowNormalization;

  static void Check(Node node) { RequireArity(node, 2, 1, 3); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kX, kFloats);
    RequireBroadcastsTo("Scale", InputLike(node, kScale, x).shape, x.shape);
    if (node.HasInput(kBias)) RequireBroadcastsTo("B", InputLike(node, kBias, x).shape, x.shape);
    const gs_shape statistics = StatisticsShape(x.shape, axis);
    node.SetOutput(0, x.type, x.shape);
    node.SetOutput(kMean, statistics_type, statistics);
    node.SetOutput(kInverseDeviation, statistics_type, statistics);
  }
};

// It has no bias. Only ONNX Runtime's SimplifiedLayerNormalization has the second output.
struct RmsNormalization : RowNormalization {
  enum Output : size_t { kInverseDeviation = 1 };

  using RowNormalization::RowNormalization;

  static void Check(Node node) {
    RequireArity(node, 2, 0, node.op() == "RMSNormalization" ? 1 : 2);
  }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kX, kFloats);
    const gs_tensor& scale = TypedInput(node, kScale, kFloats);
    RequireBroadcastsTo("scale", scale.shape, x.shape);
    node.SetOutput(0, scale.type, x.shape);
    node.SetOutput(kInverseDeviation, GS_FLOAT32, StatisticsShape(x.shape, axis));
  }
};

// SkipLayerNormalization, and SkipSimplifiedLayerNormalization, which is not centred and has no
// bias. Both normalise x + skip + the skip's bias.
struct SkipNormalization {
  enum Input : size_t { kX, kSkip, kScale };
  enum Output : size_t { kMean = 1, kInverseDeviation, kSum };

  explicit SkipNormalization(Attributes given)
      : epsilon(given.Float("epsilon", 1e-12F)),
        is_centred(given.op() == "SkipLayerNormalization"),
        bias_input(is_centred ? 3 : kNoInput),
        skip_bias_input(is_centred ? 4 : 3) {}

  void Check(Node node) const { RequireArity(node, 3, is_centred ? 2 : 1, 4); }

  static void Infer(Node node) {
    const gs_tensor& x = TypedInput(node, kX, kFloats);
    const gs_shape& skip = InputLike(node, kSkip, x).shape;
    Require(x.shape.rank == 2 || x.shape.rank == 3, "input has shape ", x.shape,
            ", but must have 2 or 3 axes");
    RequireBroadcastsTo("skip", skip, x.shape);
    Require(skip.rank >= 2 && MayBeEqual(SizeFromEnd(skip, 1), SizeFromEnd(x.shape, 1)) &&
                MayBeEqual(SizeFromEnd(skip, 2), SizeFromEnd(x.shape, 2)),
            "skip has shape ", skip, ", but may differ from ", x.shape, " only in the batch");
    RequireRows(node, kScale, x);
    node.SetOutput(0, x.type, x.shape);
    node.SetOutput(kMean, GS_FLOAT32, StatisticsShape(x.shape, -1));
    node.SetOutput(kInverseDeviation, GS_FLOAT32, StatisticsShape(x.shape, -1));
    node.SetOutput(kSum, x.type, x.shape);
  }

  float epsilon;
  bool is_centred;
  size_t bias_input;
  size_t skip_bias_input;
};

}  // namespace gs::ops
