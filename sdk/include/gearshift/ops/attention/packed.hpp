// An encoder's operators for sequences that lie one after another, with no padding.
//
// `starts` is int32 [sequences + 1]: each sequence's first row, and then the number of rows. It
// rises strictly from 0, or the run fails. A sequence's results depend on no other.
#pragma once

#include "gearshift/ops/attention/heads.hpp"

namespace gs::ops {

// Checks both inputs, and gives the number of sequences.
inline int64_t CountPackedSequences(Node node) {
  const gs_shape& x = TypedInput(node, 0, kOnlyFloat32).shape;
  Require(x.rank == 2 && x.sizes[1] > 0, "x has shape ", x, ", but must be rows of a fixed size");
  const gs_shape& starts = TypedInput(node, 1, kOnlyInt32).shape;
  Require(starts.rank == 1 && starts.sizes[0] != 0, "starts has shape ", starts,
          ", but must be a list that is not empty");
  return starts.sizes[0] < 0 ? GS_UNKNOWN_SIZE : starts.sizes[0] - 1;
}

// gearshift.PackedAttention: each token sees all of its own sequence. Scores are divided by the
// root of a head's size.
struct PackedAttention {
  enum Input : size_t {
    kX,  // [tokens, 3 * heads * size]: the query, the key and the value.
    kStarts
  };

  explicit PackedAttention(Attributes given) : heads(HeadCount(given, "heads", true)) {}

  static void Check(Node node) { RequireArity(node, 2); }

  void Infer(Node node) const {
    CountPackedSequences(node);
    const gs_shape& x = node.input(kX).shape;
    Require(x.sizes[1] % (3 * heads) == 0, "x has shape ", x,
            ", whose rows do not divide into three times ", heads, " heads");
    node.SetOutput(0, GS_FLOAT32, WithSize(x, 1, x.sizes[1] / 3));
  }

  int64_t heads;
};

// gearshift.PackedPool: one row for each sequence.
struct PackedPool {
  enum Input : size_t { kX, kStarts };
  enum class Mode : uint8_t { kMean, kFirst, kLast, kMax, kSumOverRoot };

  explicit PackedPool(Attributes given)
      : mode(given.Choice<Mode>("mode", {"mean", "first", "last", "max", "sum_over_root"})) {}

  static void Check(Node node) { RequireArity(node, 2); }

  static void Infer(Node node) {
    const int64_t sequences = CountPackedSequences(node);
    node.SetOutput(0, GS_FLOAT32, WithSize(node.input(kX).shape, 0, sequences));
  }

  Mode mode;  // kSumOverRoot divides the sum by the root of the sequence's length.
};

}  // namespace gs::ops
