// What the shape functions and the kernels of quantised operators both need to know. Each family
// has several spellings, which differ in where their inputs stand. docs/operators.md defines those
// of the domain "gearshift".
#pragma once

#include "gearshift/cpp/broadcast.hpp"
#include "gearshift/cpp/node.hpp"

namespace gs {

// ONNX's numbers for the types that hold two elements in a byte, the first in the low half. No
// gs_tensor has them: such a constant is passed as uint8, with attributes that say what it holds.
inline constexpr gs_type kUint4 = 21;
inline constexpr gs_type kInt4 = 22;

constexpr bool IsNibble(gs_type type) { return type == kUint4 || type == kInt4; }
constexpr bool IsHalf(gs_type type) { return type == GS_FLOAT16 || type == GS_BFLOAT16; }
constexpr size_t BitsOf(gs_type type) { return IsNibble(type) ? 4 : 8 * ElementBytes(type); }

inline constexpr size_t kNoInput = SIZE_MAX;

// Gearshift's Linear operators all open with these.
enum LinearInput : size_t { kLinearX, kLinearWeight, kLinearBias, kLinearResidual };

// A product of the inputs 0 and `b`.
struct ProductInputs {
  explicit ProductInputs(std::string_view op) {
    if (op == "MatMulNBits") {
      b_scale = 2, b_zero = 3, bias = 5;
    } else if (op == "MatMulInteger") {
      a_zero = 2, b_zero = 3;
    } else if (op == "QLinearMatMul") {
      a_scale = 1, a_zero = 2, b = 3, b_scale = 4, b_zero = 5, y_scale = 6, y_zero = 7;
    } else if (op == "MatMulIntegerToFloat") {
      a_scale = 2, b_scale = 3, a_zero = 4, b_zero = 5, bias = 6;
    } else if (op == "DynamicQuantizeMatMul") {
      b_scale = 2, b_zero = 3, bias = 4;
    } else {
      bias = kLinearBias, residual = kLinearResidual;
      b_scale = 4, b_zero = 5, a_scale = 6, a_zero = 7;
    }
  }

  size_t b = 1;
  size_t a_scale = kNoInput;
  size_t a_zero = kNoInput;
  size_t b_scale = kNoInput;
  size_t b_zero = kNoInput;
  size_t y_scale = kNoInput;
  size_t y_zero = kNoInput;
  size_t bias = kNoInput;
  size_t residual = kNoInput;
};

// The inputs of one of the two products of MoE or QMoE.
struct ExpertInputs {
  ExpertInputs(Node node, size_t product) : weights(2 + 2 * product), bias(weights + 1) {
    if (node.op() != "QMoE") return;
    weights = 2 + 3 * product, scales = weights + 1, bias = weights + 2, zeros = 11 + product;
  }

  size_t weights;
  size_t bias;
  size_t scales = kNoInput;
  size_t zeros = kNoInput;
};

// The bits of a weight in QMoE's first or second product.
inline int64_t ExpertBits(Node node, size_t product) {
  return node.Int(product == 0 ? "fc1_expert_weight_bits" : "fc2_expert_weight_bits",
                  node.Int("expert_weight_bits", 4));
}

// The type and shape of the elements that an input holds, which may be nibbles.
class StoredElements {
 public:
  explicit StoredElements(Node node) {
    if (node.get()->domain != std::string_view("gearshift") || !node.Has("nibble_type")) return;
    nibble_type_ = static_cast<gs_type>(node.Int("nibble_type"));
    nibble_shape_ = MakeShape(node.Ints("nibble_shape"));
    Require(IsNibble(nibble_type_), "nibble_type is not int4 or uint4");
  }

  gs_tensor Of(gs_tensor input) const {
    if (nibble_type_ == 0) return input;
    const size_t bytes = (ByteSize(GS_UINT8, nibble_shape_) + 1) / 2;
    Require(input.type == GS_UINT8 && ByteSize(input) == bytes, "the nibbles of shape ",
            nibble_shape_, " must come as ", bytes, " elements of uint8");
    input.type = nibble_type_;
    input.shape = nibble_shape_;
    return input;
  }

 private:
  gs_type nibble_type_ = 0;
  gs_shape nibble_shape_{};
};

// DequantizeLinear, GatherBlockQuantized and gearshift.Dequantize. QuantizeLinear has the same
// inputs and attributes as the first.
struct Quantisation {
  explicit Quantisation(Node node)
      : stored(node),
        packs_rows(node.op() == "GatherBlockQuantized"),
        bits(packs_rows ? node.Int("bits", 4) : 0),
        axis(node.Int(packs_rows ? "quantize_axis" : "axis", 1)),
        block(node.Int("block_size", packs_rows ? 128 : 0)),
        gather_axis(node.Int("gather_axis", 0)),
        scale(packs_rows ? 2 : 1),
        zero(scale + 1),
        indices(packs_rows ? 1 : 3) {}

  gs_tensor Elements(Node node) const {
    gs_tensor x = stored.Of(node.input(0));
    if (bits != 4 || x.shape.rank == 0) return x;
    x.type = kUint4;
    int64_t& last = x.shape.sizes[x.shape.rank - 1];
    last = last < 0 ? GS_UNKNOWN_SIZE : 2 * last;
    return x;
  }

  StoredElements stored;
  bool packs_rows;  // Elements and zero points are uint8, which may hold two each.
  int64_t bits;
  int64_t axis;
  int64_t block;  // 0: one scale for the tensor, or for each index along the axis.
  int64_t gather_axis;
  size_t scale;
  size_t zero;
  size_t indices;
};

}  // namespace gs
