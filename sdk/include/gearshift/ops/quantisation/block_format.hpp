// The formats in which checkpoints store a matrix: row after row, each a whole number of blocks.
// Their numbers, names and bytes are GGUF's, and a plain float is a block of one weight.
#pragma once

#include <array>

#include "gearshift/ops/checks.hpp"

namespace gs {

enum class BlockType : uint8_t {
  kF32 = 0,
  kF16 = 1,
  kQ4_0 = 2,
  kQ4_1 = 3,
  kQ5_0 = 6,
  kQ5_1 = 7,
  kQ8_0 = 8,
  kQ2_K = 10,
  kQ3_K = 11,
  kQ4_K = 12,
  kQ5_K = 13,
  kQ6_K = 14,
  kIq4_Nl = 20,
  kIq4_Xs = 23,
  kBf16 = 30,
  kMxfp4 = 39
};

struct BlockFormat {
  constexpr bool is_quantised() const { return weights > 1; }
  constexpr size_t BytesOf(size_t count) const { return count / weights * bytes; }

  BlockType type;
  uint16_t weights;  // In one block.
  uint16_t bytes;
  char name[10];  // No pointer, so that a kernel's parameters can hold a format.
};

inline constexpr auto kBlockFormats = std::to_array<BlockFormat>({
    {BlockType::kF32, 1, 4, "f32"},
    {BlockType::kF16, 1, 2, "f16"},
    {BlockType::kBf16, 1, 2, "bf16"},
    {BlockType::kQ8_0, 32, 34, "q8_0"},
    {BlockType::kQ4_0, 32, 18, "q4_0"},
    {BlockType::kQ4_1, 32, 20, "q4_1"},
    {BlockType::kQ5_0, 32, 22, "q5_0"},
    {BlockType::kQ5_1, 32, 24, "q5_1"},
    {BlockType::kIq4_Nl, 32, 18, "iq4_nl"},
    {BlockType::kMxfp4, 32, 17, "mxfp4"},
    {BlockType::kQ2_K, 256, 84, "q2_k"},
    {BlockType::kQ3_K, 256, 110, "q3_k"},
    {BlockType::kQ4_K, 256, 144, "q4_k"},
    {BlockType::kQ5_K, 256, 176, "q5_k"},
    {BlockType::kQ6_K, 256, 210, "q6_k"},
    {BlockType::kIq4_Xs, 256, 136, "iq4_xs"},
});

constexpr const BlockFormat& FormatOf(BlockType type) {
  return *std::ranges::find(kBlockFormats, type, &BlockFormat::type);
}

}  // namespace gs

namespace gs::ops {

inline BlockFormat FormatAttribute(Attributes given, std::string_view attribute) {
  const std::string_view name = given.String(attribute, "f32");
  const auto* found = std::ranges::find_if(
      kBlockFormats, [&](const BlockFormat& format) { return name == format.name; });
  RequireSupport(found != kBlockFormats.end(), attribute, " is '", name,
                 "', which is no known format of weights");
  return *found;
}

// Takes uint8 [..., rows, bytes of a row], and gives its shape in weights.
inline gs_shape ShapeInWeights(Node node, size_t input, size_t rank, const BlockFormat& format) {
  const gs_shape& shape = TypedInput(node, input, kOnlyUint8).shape;
  Require(shape.rank == rank && IsStatic(shape) && SizeProduct(shape).known > 0 &&
              SizeFromEnd(shape, 1) % format.bytes == 0,
          "input ", input, " has shape ", shape, ", but must have ", rank,
          " fixed axes, and rows of whole ", format.name, " blocks");
  return WithSize(shape, rank - 1,
                  ProductOfSizes(SizeFromEnd(shape, 1) / format.bytes, format.weights));
}

}  // namespace gs::ops
