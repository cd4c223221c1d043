// Transpose, and the moves of blocks, which are transpositions of six axes.
#pragma once

#include "gearshift/ops/checks.hpp"
#include "gearshift/ops/lists.hpp"

namespace gs::ops {

struct Transpose {
  static constexpr uint64_t kFlags = GS_OPERATOR_MOVES_ONLY;

  explicit Transpose(Attributes given) : order(given, "perm") {}

  static void Check(Node node) { RequireArity(node, 1); }

  void Infer(Node node) const {
    node.SetOutput(0, node.input(0).type, order.Apply(node.input(0).shape));
  }

  Permutation order;
};

// DepthToSpace and SpaceToDepth.
struct BlockMove {
  static constexpr uint64_t kFlags = GS_OPERATOR_MOVES_ONLY;

  explicit BlockMove(Attributes given)
      : block(given.Int("blocksize")),
        to_space(given.op() == "DepthToSpace"),
        channel_first(given.Choice<bool>("mode", {"DCR", "CRD"})) {}

  void Check(Node node) const {
    RequireArity(node, 1);
    Require(block > 0, "blocksize is ", block);
  }

  void Infer(Node node) const {
    const gs_tensor& data = node.input(0);
    Require(data.shape.rank == 4, "input 0 has shape ", data.shape, ", but must have 4 axes");
    gs_shape shape = data.shape;
    for (size_t axis = 1; axis < shape.rank; ++axis) {
      const bool is_depth = axis == 1;
      const int64_t factor = is_depth ? ProductOfSizes(block, block) : block;
      int64_t& size = shape.sizes[axis];
      if (is_depth != to_space) {
        size = ProductOfSizes(size, factor);
      } else {
        Require(size < 0 || size % factor == 0, "axis ", axis, " of ", data.shape,
                " is not a multiple of ", factor);
        size = size < 0 ? GS_UNKNOWN_SIZE : size / factor;
      }
    }
    node.SetOutput(0, data.type, shape);
  }

  int64_t block;
  bool to_space;
  bool channel_first;
};

}  // namespace gs::ops
