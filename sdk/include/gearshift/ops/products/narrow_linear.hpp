// The products of floats with weights of 16, 8, 4 or 2 bits.
#pragma once

#include <bit>

#include "gearshift/ops/products/linear.hpp"
#include "gearshift/ops/quantisation/scales.hpp"

namespace gs::ops {

// gearshift.NarrowLinear: Linear on a 16-bit weight, or on DequantizeLinear of one.
struct NarrowLinear {
  explicit NarrowLinear(Attributes given)
      : inputs(given.op()),
        stored(given),
        block(given.Int("block_size", 0)),
        activation(ReadLinearActivation(given)),
        transposes_weight(given.Flag("transB")) {
    given.Ignore({"axis", "output_dtype", "gather_axis"});  // Of the dequantiser that it takes in.
  }

  void Check(Node node) const {
    RequireArity(node, 2, 4);
    RequireSupport(block % 8 == 0, "block_size is ", block, ", but must be a multiple of 8");
  }

  void Infer(Node node) const {
    TypedInput(node, kLinearX, kOnlyFloat32);
    const gs_tensor weight = stored.Of(node.input(kLinearWeight));
    const gs_shape& shape = weight.shape;
    Require(shape.rank == 2 && SizeProduct(shape).known > 0, "the weight has shape ", shape,
            ", but must be a matrix that is not empty");
    if (IsHalf(weight.type)) {
      RequireArity(node, 2, 2);
    } else {
      const gs_tensor& bytes = TypedInput(node, kLinearWeight, kByteTypes);
      RequireSupport(BitsOf(weight.type) > 2 || block % 16 == 0, "block_size is ", block,
                     ", but must be a multiple of 16");
      const gs_shape& scales = TypedInput(node, inputs.b_scale, kScaleTypes).shape;
      RequireScalesFit(shape, scales, transposes_weight == (block > 0) ? 1 : 0, block);
      RequireZerosFit(node, inputs.b_zero, stored.ZeroTypeOf(bytes), scales);
    }
    SetProductOutput(node, inputs, GS_FLOAT32,
                     transposes_weight ? MakeShape({shape.sizes[1], shape.sizes[0]}) : shape);
  }

  ProductInputs inputs;
  StoredElements stored;
  int64_t block;  // 0: a scale for each column, or one for all.
  LinearActivation activation;
  bool transposes_weight;
};

// com.microsoft.MatMulNBits and gearshift.NBitsLinear.
struct MatMulNBits {
  explicit MatMulNBits(Attributes given)
      : inputs(given.op()),
        depth(given.Int("K")),
        columns(given.Int("N")),
        bits(given.Int("bits", 4)),
        block(given.Int("block_size")),
        activation(ReadLinearActivation(given)),
        allows_int8(AllowsInt8(given)) {
    RequireSupport(!given.Flag("weight_prepacked"), "weight_prepacked is not supported");
  }

  void Check(Node node) const {
    RequireArity(node, 2, 4);
    RequireSupport(inputs.residual != kNoInput || !node.HasInput(kGroupIndices),
                   "g_idx is not supported");
    RequireSupport(bits == 2 || bits == 4 || bits == 8, "bits is ", bits, ", not 2, 4 or 8");
    Require(
        std::min(depth, columns) > 0 && std::max({depth, columns, block}) <= kLargestDeclaredSize,
        "K, N and block_size must lie between 1 and ", kLargestDeclaredSize);
    Require(block >= 16 && std::has_single_bit(static_cast<uint64_t>(block)), "block_size is ",
            block, ", but must be a power of two from 16");
  }

  void Infer(Node node) const {
    const gs_type type = TypedInput(node, 0, kScaleTypes).type;
    const int64_t blocks = CountBlocks(depth, block);
    RequireColumns("B", TypedInput(node, inputs.b, kOnlyUint8), blocks * block * bits / 8);
    RequireColumns("scales", TypedInput(node, inputs.b_scale, kScaleTypes), blocks);
    if (node.HasInput(inputs.b_zero) && node.input(inputs.b_zero).type == GS_UINT8) {
      RequireColumns("zero_points", node.input(inputs.b_zero), CountBlocks(blocks * bits, 8));
    } else if (node.HasInput(inputs.b_zero)) {
      RequireColumns("zero_points", TypedInput(node, inputs.b_zero, kScaleTypes), blocks);
    }
    SetProductOutput(node, inputs, type, MakeShape({depth, columns}));
  }

  ProductInputs inputs;
  int64_t depth;
  int64_t columns;
  int64_t bits;
  int64_t block;
  LinearActivation activation;
  bool allows_int8;

 private:
  static constexpr size_t kGroupIndices = 4;

  // Keeps products of the sizes that attributes give far from overflow.
  static constexpr int64_t kLargestDeclaredSize = INT32_MAX;

  // Older files flatten these.
  void RequireColumns(const char* name, const gs_tensor& tensor, int64_t each) const {
    const gs_shape& shape = tensor.shape;
    Require(MayBeEqual(SizeProduct(shape).size(), columns * each) &&
                (shape.rank < 2 || MayBeEqual(shape.sizes[0], columns)),
            name, " has shape ", shape, ", but must hold ", each, " elements for each of ", columns,
            " columns");
  }
};

}  // namespace gs::ops
