#include "products/narrow/model_weights.hpp"

#include <memory>
#include <vector>

#include "gearshift/ops/quantisation/stored_blocks.hpp"
#include "products/narrow/weight_format.hpp"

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
  if (is_read_in_pieces) out.flags = GS_WEIGHT_PACKED_IN_PARTS;
}

void ModelWeights::Pack(Device& device, size_t input, const void* data, size_t matrix,
                        void* packed) const {
  const WeightPart part = PartIn(input);
  StoredMatrix from = parts[part].stored;
  from.data = data;
  from.first = matrix * parts[part].matrix_stride;
  form.Pack(device, part, from, packed);
}

void ModelWeights::PackAll(const Launch& launch, size_t input, size_t matrix_count,
                           void* packed) const {
  const size_t bytes = PackedBytes(input);
  if (bytes == 0) return;
  Device& device = Device::From(launch.device());
  const gs_tensor& weight = launch.input(input);
  auto* const to = static_cast<std::byte*>(packed);
  if ((weight.flags & GS_TENSOR_DEFERRED) != 0) {
    return PackPieces(device, *static_cast<const gs_deferred*>(weight.memory.handle), matrix_count,
                      to);
  }
  for (size_t matrix = 0; matrix < matrix_count; ++matrix) {
    Pack(device, input, Data<const void>(weight), matrix, to + matrix * bytes);
  }
}

// Each thread reads a few panels and packs them while they are in its cache, so the stored weight
// never takes memory.
void ModelWeights::PackPieces(Device& device, const gs_deferred& from, size_t matrix_count,
                              std::byte* packed) const {
  constexpr size_t kPieceBytes = 320 << 10;
  const WeightFormat& format = WeightFormatAt(form.format, form.set);
  const StoredMatrix& stored = parts[kWeightElements].stored;
  const size_t column_bytes = stored.column_stride * ElementBytes(stored.type);
  const size_t width = RoundUp(DivideUp(kPieceBytes, column_bytes), form.panel_columns());
  const size_t pieces = DivideUp(form.columns, width);
  const size_t room_bytes = std::min(width, form.columns) * column_bytes;
  const auto room = std::make_unique_for_overwrite<std::byte[]>(device.thread_count * room_bytes);
  std::vector<OwnedStatus> failures(device.thread_count);
  device.ParallelFor(matrix_count * pieces, [&](size_t index, size_t thread) {
    if (failures[thread]) return;
    const size_t matrix = index / pieces;
    WeightForm before = form;
    before.columns = index % pieces * width;
    WeightForm piece = form;
    piece.columns = std::min(width, form.columns - before.columns);
    StoredMatrix read = stored;
    read.data = &room[thread * room_bytes];
    failures[thread].reset(from.read(&from, (matrix * form.columns + before.columns) * column_bytes,
                                     piece.columns * column_bytes, &room[thread * room_bytes]));
    if (failures[thread]) return;
    format.pack(piece, kWeightElements, read, {0, piece.columns},
                packed + matrix * form.PackedBytes(kWeightElements) +
                    format.packed_bytes(before, kWeightElements));
  });
  for (OwnedStatus& failure : failures) Check(failure.release());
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
  const gs_type half = format.type == BlockType::kF16 ? GS_FLOAT16 : GS_BFLOAT16;
  const gs_type type = format.type == BlockType::kF32 ? GS_FLOAT32 : half;
  const StoredMatrix stored = format.is_quantised()
                                  ? StoredMatrix{nullptr, GS_UINT8, 0, 0, format.BytesOf(depth)}
                                  : StoredMatrix{nullptr, type, 0, 1, depth};
  ModelWeights weights{
      .form = {set, format.is_quantised() ? kQuantisedBlocks : type, depth, columns},
      .parts = {ModelPart{input, stored, columns * stored.column_stride}},
      .is_read_in_pieces = true};
  if (format.is_quantised()) {
    weights.form.block_type = format.type;
    weights.form.rounds_activations = true;
    weights.form.UseBlocks(CodingOf(format.type).run);
  }
  return weights;
}

}  // namespace gs::cpu
