// How codes, scales and zero points are stored.
#pragma once

#include "gearshift/cpp/small_types.hpp"
#include "gearshift/ops/checks.hpp"

namespace gs {

// The type and shape of the elements that an input holds, which may be packed in its bytes.
class StoredElements {
 public:
  explicit StoredElements(ops::Attributes given) {
    if (!given.is_fused()) return;
    nibble_type_ = static_cast<gs_type>(given.Int(kNibbleType, 0));
    nibble_shape_ = MakeShape(given.Ints(kNibbleShape));
    Require(nibble_type_ == 0 || Contains(ops::kSmallIntegers, nibble_type_), "nibble_type is not ",
            ops::kSmallIntegers.name);
  }

  static constexpr const char* kNibbleType = "nibble_type";
  static constexpr const char* kNibbleShape = "nibble_shape";

  gs_tensor Of(gs_tensor input) const {
    if (nibble_type_ == 0) return input;
    const size_t bytes = PackedByteSize(nibble_type_, nibble_shape_);
    Require(input.type == GS_UINT8 && ByteSize(input) == bytes, "the codes of shape ",
            nibble_shape_, " must come as ", bytes, " elements of uint8");
    input.type = nibble_type_;
    input.shape = nibble_shape_;
    return input;
  }

  // Zero points are few, so those of packed codes come as bytes.
  gs_type ZeroTypeOf(const gs_tensor& input) const {
    return nibble_type_ == GS_INT4 || nibble_type_ == GS_INT2 ? GS_INT8 : input.type;
  }

 private:
  gs_type nibble_type_ = 0;
  gs_shape nibble_shape_{};
};

// DequantizeLinear, GatherBlockQuantized and gearshift.Dequantize. QuantizeLinear has the same
// inputs and attributes as the first.
struct Quantisation {
  explicit Quantisation(ops::Attributes given)
      : stored(given),
        packs_rows(given.op() == "GatherBlockQuantized"),
        bits(packs_rows ? given.Int("bits", 4) : 0),
        axis(given.Int(packs_rows ? "quantize_axis" : "axis", 1)),
        block(given.is_microsoft() && !packs_rows ? 0
                                                  : given.Int("block_size", packs_rows ? 128 : 0)),
        gather_axis(packs_rows || given.is_fused() ? given.Int("gather_axis", 0) : 0),
        scale(packs_rows ? 2 : 1),
        zero(scale + 1),
        indices(packs_rows ? 1 : 3) {}

  // Of the elements and zero points of GatherBlockQuantized.
  int64_t per_byte() const { return bits == 2 || bits == 4 ? 8 / bits : 1; }

  gs_tensor Elements(Node node) const {
    gs_tensor x = stored.Of(node.input(0));
    if (per_byte() == 1 || x.shape.rank == 0) return x;
    x.type = bits == 4 ? GS_UINT4 : GS_UINT2;
    int64_t& last = x.shape.sizes[x.shape.rank - 1];
    last = last < 0 ? GS_UNKNOWN_SIZE : per_byte() * last;
    return x;
  }

  StoredElements stored;
  bool packs_rows;  // Elements and zero points are uint8, which may each hold several.
  int64_t bits;
  int64_t axis;
  int64_t block;  // 0: one scale for the tensor, or for each index along the axis.
  int64_t gather_axis;
  size_t scale;  // The numbers of inputs.
  size_t zero;
  size_t indices;
};

}  // namespace gs
