// com.microsoft.EmbedLayerNormalization, the first layer of a BERT.
#pragma once

#include "gearshift/ops/checks.hpp"

namespace gs::ops {

// It normalises the sum of each token's embeddings.
struct EmbedNormalization {
  enum Input : size_t {
    kWordIds,
    kSegmentIds,
    kWords,
    kPositions,
    kSegments,
    kScale,
    kBias,
    kMask,
    kPositionIds
  };
  enum Output : size_t { kLengths = 1, kSum };

  explicit EmbedNormalization(Attributes given) : epsilon(given.Float("epsilon", 1e-12F)) {
    given.Ignore({"mask_index_type"});
  }

  static void Check(Node node) {
    RequireArity(node, 1, 8, 3);
    Require(node.HasInput(kSegmentIds) == node.HasInput(kSegments),
            "segment ids and their embedding come together");
  }

  static void Infer(Node node) {
    const gs_shape& ids = TypedInput(node, kWordIds, kOnlyInt32).shape;
    const gs_tensor& words = TypedInput(node, kWords, kFloats);
    RequireShape("input_ids", ids, UnknownShape(2));
    RequireShape("word_embedding", words.shape, UnknownShape(2));
    const int64_t width = words.shape.sizes[1];
    const gs_shape table = MakeShape({GS_UNKNOWN_SIZE, width});
    RequireShape("position_embedding", InputLike(node, kPositions, words).shape, table);
    RequireShape("gamma", InputLike(node, kScale, words).shape, MakeShape({width}));
    RequireShape("beta", InputLike(node, kBias, words).shape, MakeShape({width}));
    if (node.HasInput(kSegmentIds)) {
      RequireShape("segment_ids", TypedInput(node, kSegmentIds, kOnlyInt32).shape, ids);
      RequireShape("segment_embedding", InputLike(node, kSegments, words).shape, table);
    }
    if (node.HasInput(kMask)) RequireShape("mask", TypedInput(node, kMask, kOnlyInt32).shape, ids);
    if (node.HasInput(kPositionIds)) {
      const gs_shape& positions = TypedInput(node, kPositionIds, kOnlyInt32).shape;
      RequireShape("position_ids", positions, MakeShape({GS_UNKNOWN_SIZE, ids.sizes[1]}));
      RequireBroadcastsTo("position_ids", positions, ids);
    }
    const gs_shape shape = MakeShape({ids.sizes[0], ids.sizes[1], width});
    node.SetOutput(0, words.type, shape);
    node.SetOutput(kLengths, GS_INT32, MakeShape({ids.sizes[0]}));
    node.SetOutput(kSum, words.type, shape);
  }

  float epsilon;
};

}  // namespace gs::ops
