#include "products/narrow/model_weights.hpp"

#include "gearshift/ops/quantisation/stored_blocks.hpp"

namespace gs::cpu {

void ModelWeights::SetZeroPoints(const ModelPart& part) {
  parts[kWeightZeros] = part;
  form.zero_points = BitsOf(part.stored.type) <= 8 ? ZeroPoints::kCodes : ZeroPoints::kFloats;
}

void ModelWeights::RequireConstants(Node node) const {
  for (const ModelPart& part : parts) {
    RequireSupport(part.input == kNoInput || node.IsConstant(part.input),
                   "the cpu kernel needs constant weights, and input ", part.input, " is not");
  }
}

WeightPart ModelWeights::PartIn(size_t input) const {
  return static_cast<WeightPart>(std::ranges::find(parts, input, &ModelPart::input) -
                                 parts.begin());
}

size_t ModelWeights::PackedBytes(size_t input) const {
  const WeightPart part = PartIn(input);
  return input != kNoInput && part < kWeightPartCount ? form.PackedBytes(part) : 0;
}

void ModelWeights::Describe(size_t input, size_t matrix_count, gs_weight_form& out) const {
  if (PackedBytes(input) == 0) return;
  const WeightPart part = PartIn(input);
  const StoredMatrix& stored = parts[part].stored;
  StrCat("cpu.", form.panel_columns(), '.', int{part}, '.', int{form.format}, '.',
         static_cast<int>(form.block_type), '.', stored.type, '/', form.RowsOf(part), 'x',
         form.columns, '/', stored.column_stride)
      .copy(out.layout, sizeof(out.layout) - 1);
  out.packed_bytes = matrix_count * PackedBytes(input);
}

void ModelWeights::Pack(Device& device, size_t input, const void* data, size_t matrix,
                        void* packed) const {
  const WeightPart part = PartIn(input);
  StoredMatrix from = parts[part].stored;
  from.data = data;
  from.first = matrix * parts[part].matrix_stride;
  form.Pack(device, part, from, packed);
}

PackedParts ModelWeights::PackedIn(const Launch& launch, size_t matrix) const {
  PackedParts packed{};
  for (size_t part = 0; part < kWeightPartCount && parts[part].input != kNoInput; ++part) {
    const size_t offset = matrix == 0 ? 0 : matrix * form.PackedBytes(WeightPart(part));
    packed[part] = Data<const std::byte>(launch.input(parts[part].input)) + offset;
  }
  return packed;
}

ModelWeights BlockWeights(InstructionSet set, size_t input, const BlockFormat& format, size_t depth,
                          size_t columns) {
  if (format.is_quantised()) {
    const size_t bytes = format.BytesOf(depth);
    ModelWeights weights{{set, kQuantisedBlocks, depth, columns},
                         {ModelPart{input, {nullptr, GS_UINT8, 0, 0, bytes}, columns * bytes}}};
    weights.form.block_type = format.type;
    weights.form.rounds_activations = true;
    weights.form.UseBlocks(CodingOf(format.type).run);
    return weights;
  }
  const gs_type half = format.type == BlockType::kF16 ? GS_FLOAT16 : GS_BFLOAT16;
  const gs_type type = format.type == BlockType::kF32 ? GS_FLOAT32 : half;
  return {{set, type, depth, columns},
          {ModelPart{input, {nullptr, type, 0, 1, depth}, columns * depth}}};
}

}  // namespace gs::cpu
