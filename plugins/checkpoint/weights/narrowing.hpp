// The option checkpoint.weights: which format each matrix is given at load.
#pragma once

#include "weights/weight.hpp"

namespace gs::checkpoint {

enum class Narrowing : uint8_t { kStored, kQ8, kQ4 };

// What a matrix is for, which tells how much its errors matter.
struct MatrixUse {
  enum class Role : uint8_t {
    kEmbedding,  // A table that is only gathered from.
    kHead,       // Gives the logits. A tied embedding is this, for both of its uses.
    kQuery,
    kKey,
    kValue,
    kQueryKeyValue,  // Stored as one.
    kAttentionOutput,
    kUp,  // The gate too.
    kDown,
    kExact  // Routers, classifiers, and tables of positions: never narrowed.
  };

  Role role;
  int64_t layer = 0;
  int64_t layer_count = 1;
};

// The weight itself if it is quantised already, is tiny, or has rows that no block divides.
// Narrow Q, K and V one by one before they are joined, and experts after they are stacked.
Weight Narrowed(const Weight& weight, Narrowing narrowing, const MatrixUse& use);

}  // namespace gs::checkpoint
