// gearshift.TopCandidates: the little that most sampling needs of a row of logits.
#pragma once

#include "gearshift/ops/checks.hpp"

namespace gs::ops {

// The largest logit comes first, and the lower id first among equals. NaN ranks as infinity. A
// row's results depend on no other row.
struct TopCandidates {
  enum Output : size_t {
    kIds,     // int32 [rows, count]
    kLogits,  // [rows, count]
    kLogSum   // [rows]: log(sum(exp(logits))) over the whole row.
  };

  static constexpr int64_t kMaxCount = 64;

  explicit TopCandidates(Attributes given)
      : count(given.Int("count")), limit(given.Int("limit", INT32_MAX)) {}

  void Check(Node node) const {
    RequireArity(node, 1, 0, 3);
    Require(node.HasOutput(kLogits) && node.HasOutput(kLogSum), "it must have three outputs");
    Require(count >= 1 && count <= kMaxCount, "count is ", count, ", not 1 to ", kMaxCount);
    Require(limit >= count && limit <= INT32_MAX, "limit is ", limit, ", but count is ", count);
  }

  void Infer(Node node) const {
    const gs_shape& logits = TypedInput(node, 0, kOnlyFloat32).shape;
    Require(logits.rank == 2 && logits.sizes[1] >= count, "the logits have shape ", logits,
            ", but must be rows of a fixed size, at least ", count);
    node.SetOutput(kIds, GS_INT32, WithSize(logits, 1, count));
    node.SetOutput(kLogits, GS_FLOAT32, WithSize(logits, 1, count));
    node.SetOutput(kLogSum, GS_FLOAT32, SubShape(logits, 0, 1));
  }

  int64_t count;
  int64_t limit;  // Only ids below it are candidates: a model may have more rows than tokens.
};

}  // namespace gs::ops
