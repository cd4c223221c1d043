// The option checkpoint.weights: which format each matrix is given at load.
#pragma once

#include <functional>
#include <map>
#include <tuple>

#include "weights/weight.hpp"

namespace gs::checkpoint {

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

// Narrow Q, K and V one by one before they are joined, and experts after they are stacked. It
// gives the weight itself if that is quantised already, is tiny, or has rows that no block divides.
using Narrower = std::function<Weight(const Weight& weight, const MatrixUse& use)>;

Weight InEightBits(const Weight& weight, const MatrixUse& use);

// Takes as many bytes as llama.cpp's Q4_K_M would, and spends those beyond four bits a weight where
// they remove the most error. So it must be told of every matrix first.
class FourBitPlan {
 public:
  void Note(const Weight& weight, const MatrixUse& use);
  void Decide();
  Weight Narrowed(const Weight& weight, const MatrixUse& use) const;

 private:
  // Matrices that share a format, so that they can be one product.
  struct Group {
    size_t depth = 0;
    size_t weights = 0;
    double importance = 0;
    size_t rung = 0;
  };
  using Key = std::tuple<int64_t, MatrixUse::Role, size_t, size_t>;

  static Key KeyOf(const Weight& weight, const MatrixUse& use);

  std::map<Key, Group> groups_;
  size_t spare_bytes_ = 0;
};

}  // namespace gs::checkpoint
