// The operators that turn floats into integers, and back.
#pragma once

#include "gearshift/ops/quantisation/scales.hpp"

namespace gs::ops {

// The scales of microscaling formats are powers of two.
inline const gs_tensor& ScaleInput(Node node, size_t input, const TypeSet& others) {
  return node.input(input).type == GS_FLOAT8E8M0 ? node.input(input)
                                                 : TypedInput(node, input, others);
}

// Those of com.microsoft have only an axis.
struct QuantizeLinear {
  explicit QuantizeLinear(Attributes given) : form(given) {
    if (given.is_microsoft()) return;
    type = TypeAttribute(given, "output_dtype", 0);
    saturates = given.Flag("saturate", true);
    const int64_t precision = given.Int("precision", 0);
    RequireSupport(precision == 0 || precision == GS_FLOAT32, "precision must be float32");
  }

  static void Check(Node node) { RequireArity(node, 2, 1); }

  void Infer(Node node) const {
    const gs_shape& x = TypedInput(node, 0, kNumbers).shape;
    const gs_shape& scales = ScaleInput(node, form.scale, kNumbers).shape;
    RequireScalesFit(x, scales, form.axis, form.block);
    const gs_type implied = node.HasInput(form.zero) ? node.input(form.zero).type : GS_UINT8;
    const gs_type codes = type != 0 ? type : implied;
    Require(Contains(kCodeTypes, codes), "the output is ", TypeName(codes), ", but must be ",
            kCodeTypes.name);
    RequireZerosFit(node, form.zero, codes, scales);
    node.SetOutput(0, codes, x);
  }

  Quantisation form;
  gs_type type = 0;       // 0: the zero point's.
  bool saturates = true;  // Integers always do.
};

struct DynamicQuantizeLinear {
  enum Output : size_t { kScale = 1, kZero };

  static void Check(Node node) { RequireArity(node, 1, 0, 3); }

  static void Infer(Node node) {
    node.SetOutput(0, GS_UINT8, TypedInput(node, 0, kOnlyFloat32).shape);
    node.SetOutput(kScale, GS_FLOAT32, {});
    node.SetOutput(kZero, GS_UINT8, {});
  }
};

// DequantizeLinear, GatherBlockQuantized and gearshift.Dequantize.
struct Dequantize {
  explicit Dequantize(Attributes given)
      : form(given), type(given.is_microsoft() ? 0 : TypeAttribute(given, "output_dtype", 0)) {}

  void Check(Node node) const {
    RequireArity(node, form.scale + 1, node.op() == "Dequantize" ? 2 : 1);
    if (!form.packs_rows) return;
    RequireSupport(form.per_byte() > 1 || form.bits == 8, "bits is ", form.bits, ", not 2, 4 or 8");
    RequireSupport(form.block > 0, "block_size is ", form.block, ", but must be at least 1");
  }

  void Infer(Node node) const {
    if (form.packs_rows) TypedInput(node, 0, kOnlyUint8);
    const gs_tensor x = form.Elements(node);
    Require(Contains(kCodeTypes, x.type) || x.type == GS_INT32, "input 0 is ", TypeName(x.type),
            ", but must be int32 or ", kCodeTypes.name);
    const gs_tensor& scales = ScaleInput(node, form.scale, kScaleTypes);
    RequireScalesFit(x.shape, scales.shape, form.axis, form.block);
    gs_shape zeros = scales.shape;
    if (form.per_byte() > 1) {
      RequireSupport(ResolveAxis(form.axis, x.shape.rank) + 1 == zeros.rank,
                     "with several elements in a uint8, quantize_axis must be the last");
      zeros.sizes[zeros.rank - 1] = CountBlocks(zeros.sizes[zeros.rank - 1], form.per_byte());
    }
    RequireZerosFit(node, form.zero, form.stored.ZeroTypeOf(node.input(0)), zeros);
    const gs_type implied = scales.type == GS_FLOAT8E8M0 ? GS_FLOAT32 : scales.type;
    node.SetOutput(0, type != 0 ? type : implied,
                   node.HasInput(form.indices) ? Gathered(node, x.shape) : x.shape);
  }

  Quantisation form;
  gs_type type;  // 0: the scale's.

 private:
  gs_shape Gathered(Node node, const gs_shape& x) const {
    const size_t axis = ResolveAxis(form.gather_axis, x.rank);
    return GatheredShape(x, axis, TypedInput(node, form.indices, kIndexTypes).shape);
  }
};

}  // namespace gs::ops
