// The inputs that hide keys from queries, or add to their scores.
#pragma once

#include "gearshift/ops/attention/heads.hpp"

namespace gs::ops {

// It is bool, or has the query's type.
inline const gs_shape& MaskShape(Node node, size_t input) {
  const gs_tensor& mask = node.input(input);
  return mask.type == GS_BOOL ? mask.shape : InputLike(node, input, node.input(0)).shape;
}

// A bias on the scores broadcasts only over the batch and the heads.
inline void CheckScoreBias(Node node, size_t input, const gs_shape& scores) {
  if (!node.HasInput(input)) return;
  const gs_shape& bias = InputLike(node, input, node.input(0)).shape;
  RequireShape("attention_bias", bias,
               WithSize(WithSize(scores, kBatchAxis, GS_UNKNOWN_SIZE), kHeadAxis, GS_UNKNOWN_SIZE));
  RequireBroadcastsTo("attention_bias", bias, scores);
}

// A mask of one axis holds each sequence's end, and then perhaps each one's start.
inline void CheckPaddingMask(Node node, size_t input, const gs_shape& scores) {
  if (!node.HasInput(input)) return;
  const gs_shape& mask = TypedInput(node, input, kOnlyInt32).shape;
  const int64_t batch = scores.sizes[kBatchAxis];
  const int64_t keys = scores.sizes[kSizeAxis];
  RequireSupport(mask.rank >= 1 && mask.rank <= 3, "a mask of shape ", mask, " is not supported");
  if (mask.rank == 1) {
    RequireSupport(MayBeEqual(mask.sizes[0], batch) || mask.sizes[0] - batch == batch,
                   "a mask of shape ", mask, " for a batch of ", batch, " is not supported");
    return;
  }
  RequireShape("the mask", mask,
               mask.rank == 2 ? MakeShape({batch, keys})
                              : MakeShape({batch, scores.sizes[kTokenAxis], keys}));
}

}  // namespace gs::ops
