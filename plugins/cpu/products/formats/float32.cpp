// The float product's own panels, which need no unpacking.
#include "products/narrow/weight_format.hpp"

namespace gs::cpu {
namespace {

PanelLayout LayoutOf(const WeightForm& form) { return {form.set, form.depth, form.columns}; }

size_t BytesOfFloats(const WeightForm& form, WeightPart /*part*/) {
  return LayoutOf(form).element_count() * sizeof(float);
}

void PackFloats(const WeightForm& form, WeightPart /*part*/, const StoredMatrix& from,
                Interval columns, void* packed) {
  const MatrixView b{static_cast<const float*>(from.data) + from.first, from.row_stride,
                     from.column_stride};
  LayoutOf(form).PackColumns(b, columns, static_cast<float*>(packed));
}

void MultiplyFloats(const WeightForm& form, const GemmOperands& operands, const PackedParts& b,
                    const GemmBlock& block) {
  GemmOperands with_weights = operands;
  with_weights.packed_b = static_cast<const float*>(b[kWeightElements]);
  GemmRoutinesFor(form.set).multiply(with_weights, block);
}

void ReadFloats(const WeightForm& form, const PackedParts& b, size_t column, float* to) {
  const size_t first = column - column % form.panel_columns();
  const size_t width = RoundUp(std::min(form.panel_columns(), form.columns - first),
                               GemmRoutinesFor(form.set).lanes);
  const float* panel = static_cast<const float*>(b[kWeightElements]) + first * form.depth;
  for (size_t step = 0; step < form.depth; ++step) to[step] = panel[step * width + column - first];
}

}  // namespace

const WeightFormat& Float32Format(InstructionSet /*set*/) {
  static constexpr WeightFormat kFormat{1,       BytesOfFloats, PackFloats, MultiplyFloats,
                                        nullptr, ReadFloats,    nullptr,    {}};
  return kFormat;
}

}  // namespace gs::cpu
