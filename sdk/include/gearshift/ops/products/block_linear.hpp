// The operators that read a checkpoint's matrices as they are stored, in any block format.
#pragma once

#include <cmath>

#include "gearshift/ops/quantisation/block_format.hpp"

namespace gs::ops {

// gearshift.BlockLinear: scale * activation(x * transposed weight + bias) + residual
//
// If it is gated, the first half of the weight's rows give the gate and the second half the rest,
// and activation(gate) * rest takes the activation's place. A row of the result depends on no other
// row of x. With a quantised weight, a kernel may round x to 8 bits, in blocks.
struct BlockLinear {
  enum Input : size_t {
    kX,        // float32 [..., depth]
    kWeight,   // A constant of uint8 [rows, the bytes of `depth` weights].
    kBias,     // Optional, [rows].
    kResidual  // Optional, with the result's shape.
  };
  enum class Activation : uint8_t { kNone, kRelu, kGelu, kGeluTanh, kSilu, kTanh };

  explicit BlockLinear(Attributes given)
      : format(FormatAttribute(given, "format")),
        activation(given.Choice<Activation>("activation",
                                            {"none", "relu", "gelu", "gelu_tanh", "silu", "tanh"})),
        is_gated(given.Flag("gated")),
        scale(given.Float("scale", 1)) {}

  void Check(Node node) const {
    RequireArity(node, 2, 2);
    Require(std::isfinite(scale), "scale must be finite");
  }

  // [rows, depth]
  gs_shape WeightShape(Node node) const { return ShapeInWeights(node, kWeight, 2, format); }

  void Infer(Node node) const {
    const gs_tensor& x = TypedInput(node, kX, kOnlyFloat32);
    const gs_shape weight = WeightShape(node);
    const int64_t rows = weight.sizes[0];
    Require(x.shape.rank > 0 && MayBeEqual(SizeFromEnd(x.shape, 1), weight.sizes[1]),
            "x has shape ", x.shape, ", but the weight's rows hold ", weight.sizes[1], " weights");
    Require(!is_gated || rows % 2 == 0, "a gated weight cannot have ", rows, " rows");
    if (node.HasInput(kBias)) {
      RequireShape("the bias", InputLike(node, kBias, x).shape, MakeShape({rows}));
    }
    const gs_shape shape = WithSize(x.shape, x.shape.rank - 1, is_gated ? rows / 2 : rows);
    if (node.HasInput(kResidual)) {
      RequireShape("the residual", InputLike(node, kResidual, x).shape, shape);
    }
    node.SetOutput(0, x.type, shape);
  }

  BlockFormat format;
  Activation activation;
  bool is_gated;
  float scale;
};

// gearshift.BlockGather: scale times the rows that the ids name, as float32. An id outside the
// table fails the run. A table that a BlockLinear reads too is held once.
struct BlockGather {
  enum Input : size_t {
    kTable,  // A constant of uint8 [rows, the bytes of a row].
    kIds
  };

  explicit BlockGather(Attributes given)
      : format(FormatAttribute(given, "format")), scale(given.Float("scale", 1)) {}

  static void Check(Node node) { RequireArity(node, 2); }

  gs_shape TableShape(Node node) const { return ShapeInWeights(node, kTable, 2, format); }

  void Infer(Node node) const {
    const gs_shape& ids = TypedInput(node, kIds, kIndexTypes).shape;
    node.SetOutput(0, GS_FLOAT32, GatheredShape(TableShape(node), 0, ids));
  }

  BlockFormat format;
  float scale;
};

}  // namespace gs::ops
