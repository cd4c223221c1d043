#include "operators/decoder/tiled_matrix.hpp"

#include <algorithm>
#include <array>

#include "gearshift/deferred.h"

namespace gs::gpu {
namespace {

// The macros of step.cl.
struct Tiling {
  BlockType type;
  uint32_t bits;
  const char* codes;
  int zero = 0;
  const char* scales = "SCALES_NONE";
  uint32_t scale_bytes = 0;
  int group_fragments = 2;
};

constexpr auto kTilings = std::to_array<Tiling>({
    {BlockType::kF32, 32, "CODES_FLOAT"},
    {BlockType::kF16, 16, "CODES_FLOAT"},
    {BlockType::kBf16, 16, "CODES_BFLOAT"},
    {BlockType::kQ8_0, 8, "CODES_SIGNED", 0, "SCALES_HALF", 4},
    {BlockType::kQ4_0, 4, "CODES_PLAIN", 8, "SCALES_HALF", 4},
    {BlockType::kQ4_1, 4, "CODES_PLAIN", 0, "SCALES_HALF_AND_OFFSET", 8},
    {BlockType::kQ5_0, 5, "CODES_PLAIN", 16, "SCALES_HALF", 4},
    {BlockType::kQ5_1, 5, "CODES_PLAIN", 0, "SCALES_HALF_AND_OFFSET", 8},
    {BlockType::kIq4_Nl, 4, "CODES_UNEVEN", 0, "SCALES_HALF", 4},
    {BlockType::kMxfp4, 4, "CODES_FP4", 0, "SCALES_POWER", 2},
    {BlockType::kQ2_K, 2, "CODES_PLAIN", 0, "SCALES_NIBBLE_AND_OFFSET", 4, 1},
    {BlockType::kQ3_K, 3, "CODES_PLAIN", 4, "SCALES_BYTE", 4, 1},
    {BlockType::kQ4_K, 4, "CODES_PLAIN", 0, "SCALES_BYTE_AND_OFFSET", 4},
    {BlockType::kQ5_K, 5, "CODES_PLAIN", 0, "SCALES_BYTE_AND_OFFSET", 4},
    {BlockType::kQ6_K, 6, "CODES_PLAIN", 32, "SCALES_BYTE", 4, 1},
    {BlockType::kIq4_Xs, 4, "CODES_UNEVEN", 0, "SCALES_BYTE", 2},
});
static_assert(kTilings.size() == kBlockFormats.size());

constexpr size_t kRunSteps = 4;
constexpr size_t kPackedAtOnce = size_t{64} << 20;  // Bounds the memory that packing borrows.
constexpr size_t kMostTiles = 65535;                // A grid's limit.
constexpr size_t kMostDepth = size_t{1} << 24;

const Tiling& TilingOf(const BlockFormat& format) {
  return *std::ranges::find(kTilings, format.type, &Tiling::type);
}

size_t RunBytesOf(const BlockFormat& format) {
  const bool has_runs = format.weights == kRunSteps * TiledMatrix::kStepDepth;
  return has_runs ? TiledMatrix::kTileRows * sizeof(uint32_t) : 0;
}

// As in pack.cl.
struct Packing {
  uint32_t type;
  uint32_t block_weights;
  uint32_t block_bytes;
  uint32_t bits;
  uint32_t scale_bytes;
  uint32_t run_bytes;
  uint32_t tile_bytes;
  uint32_t depth;
};

}  // namespace

TiledMatrix::TiledMatrix(const BlockFormat& format, const gs_shape& in_weights, bool is_gated)
    : format_(format),
      rows_(static_cast<size_t>(SizeFromEnd(in_weights, 2))),
      depth_(static_cast<size_t>(SizeFromEnd(in_weights, 1))),
      is_gated_(is_gated) {
  RequireSupport(tiles() <= kMostTiles && depth_ <= kMostDepth, "a matrix may have ",
                 kMostTiles * kTileRows, " rows of ", kMostDepth, " weights, and this has ", rows_,
                 " of ", depth_);
}

size_t TiledMatrix::Bits() const { return TilingOf(format_).bits; }

size_t TiledMatrix::StepBytes() const {
  return kTileRows * (kStepDepth * Bits() / 8 + TilingOf(format_).scale_bytes);
}

size_t TiledMatrix::TileBytes() const {
  return steps() * StepBytes() + steps() / kRunSteps * RunBytesOf(format_);
}

std::vector<Constant> TiledMatrix::Constants() const {
  const Tiling& tiling = TilingOf(format_);
  return {{"BITS", tiling.bits},
          {"CODES", tiling.codes},
          {"ZERO", tiling.zero},
          {"SCALES", tiling.scales},
          {"SCALE_BYTES", tiling.scale_bytes},
          {"GROUP_FRAGMENTS", tiling.group_fragments},
          {"RUN_BYTES", RunBytesOf(format_)}};
}

void TiledMatrix::Describe(size_t count, gs_weight_form& form) const {
  StrCat("gpu.tiles/1 ", format_.name, ' ', rows_, 'x', depth_, is_gated_ ? " gated" : "")
      .copy(form.layout, sizeof(form.layout) - 1);
  form.packed_bytes = count * PackedBytes();
  form.flags = GS_WEIGHT_PACKED_IN_PARTS;
}

void TiledMatrix::Pack(const Launch& launch, size_t input, size_t first_matrix, size_t count,
                       gs_memory target) const {
  constexpr size_t kGroupSteps = 4;
  Program* program = ProgramFor(launch, {"decoder/pack.cl", "Pack", kGroupSteps * kSubgroupSize});
  const Packing packing{.type = static_cast<uint32_t>(format_.type),
                        .block_weights = format_.weights,
                        .block_bytes = format_.bytes,
                        .bits = TilingOf(format_).bits,
                        .scale_bytes = TilingOf(format_).scale_bytes,
                        .run_bytes = static_cast<uint32_t>(RunBytesOf(format_)),
                        .tile_bytes = static_cast<uint32_t>(TileBytes()),
                        .depth = static_cast<uint32_t>(depth_)};
  const size_t row_bytes = format_.BytesOf(depth_);
  const size_t most_rows = RoundUp(DivideUp(kPackedAtOnce, row_bytes), kTileRows);
  const size_t halves = is_gated_ ? 2 : 1;
  const TemporaryBlock piece(launch, std::min(most_rows, rows_) * row_bytes);

  for (size_t matrix = 0; matrix < count; ++matrix) {
    for (size_t first = 0; first < rows_; first += most_rows) {
      const size_t piece_rows = std::min(most_rows, rows_ - first);
      const size_t half_bytes = piece_rows / halves * row_bytes;
      for (size_t half = 0; half < halves; ++half) {
        const size_t row = (first_matrix + matrix) * rows_ + (half * rows_ + first) / halves;
        UploadWeight(launch, input, row * row_bytes, half_bytes,
                     Advanced(piece.memory(), half * half_bytes));
      }
      Queue(launch, program, {DivideUp(steps(), kGroupSteps), DivideUp(piece_rows, kTileRows)},
            {piece.memory(), Advanced(target, (matrix * tiles() + first / kTileRows) * TileBytes()),
             Argument::Of(packing), piece_rows, is_gated_});
    }
  }
}

}  // namespace gs::gpu
