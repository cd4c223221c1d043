// NegativeLogLikelihoodLoss, and SoftmaxCrossEntropyLoss, which is that after a LogSoftmax.
#pragma once

#include "gearshift/ops/checks.hpp"

namespace gs::ops {

struct ClassLoss {
  enum Input : size_t { kScores, kLabels, kWeights };
  enum Output : size_t { kLogProbabilities = 1 };
  enum class Reduction : uint8_t { kMean, kSum, kNone };

  explicit ClassLoss(Attributes given)
      : reduction(given.Choice<Reduction>("reduction", {"mean", "sum", "none"})),
        ignored_label(given.OptionalInt("ignore_index")) {}

  static void Check(Node node) {
    RequireArity(node, 2, 1, node.op() == "SoftmaxCrossEntropyLoss" ? 2 : 1);
  }

  void Infer(Node node) const {
    const gs_tensor& scores = TypedInput(node, kScores, kFloats);
    const gs_shape& shape = scores.shape;
    Require(shape.rank >= 2, "the scores have shape ", shape, ", with no axis of classes");
    gs_shape places = SubShape(shape, 1, shape.rank);
    places.sizes[0] = shape.sizes[0];
    RequireShape("the labels", TypedInput(node, kLabels, kIndexTypes).shape, places);
    if (node.HasInput(kWeights)) {
      RequireShape("the weights", InputLike(node, kWeights, scores).shape, SubShape(shape, 1, 2));
    }
    node.SetOutput(0, scores.type, reduction == Reduction::kNone ? places : gs_shape{});
    node.SetOutput(kLogProbabilities, scores.type, shape);
  }

  Reduction reduction;
  std::optional<int64_t> ignored_label;
};

}  // namespace gs::ops
