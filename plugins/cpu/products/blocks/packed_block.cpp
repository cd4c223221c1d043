#include "products/blocks/packed_block.hpp"

namespace gs::cpu {
namespace {

// One column's record among those of its panel.
template <typename Byte>
struct ColumnRecord {
  template <size_t kElement>
  Byte* At(size_t offset) const {
    return block + offset * columns + column * kElement;
  }

  template <size_t kElement, typename Part>
  void Write(size_t offset, const Part& part) const {
    const auto* bytes = reinterpret_cast<const uint8_t*>(&part);
    for (size_t i = 0; i < sizeof(Part); i += kElement) {
      std::memcpy(At<kElement>(offset + i), bytes + i, kElement);
    }
  }

  template <size_t kElement, size_t kBytes>
  std::array<uint8_t, kBytes> Read(size_t offset) const {
    std::array<uint8_t, kBytes> part{};
    for (size_t i = 0; i < kBytes; i += kElement) {
      std::memcpy(&part[i], At<kElement>(offset + i), kElement);
    }
    return part;
  }

  Byte* block;
  size_t columns;
  size_t column;
};

template <BlockType kType>
void WriteRecord(const OpenBlock<kType>& block, ColumnRecord<uint8_t> to) {
  using Packed = PackedBlock<kType>;
  constexpr BlockCoding kCoding = Packed::kCoding;
  to.Write<2>(0, block.scale);
  if constexpr (kCoding.has_offsets) to.Write<2>(Packed::kBaseAt, block.base);
  if constexpr (Packed::kFactorCount > 0) {
    std::array<uint8_t, 2 * Packed::kRuns> numbers{};
    for (size_t run = 0; run < Packed::kRuns; ++run) {
      numbers[run] = static_cast<uint8_t>(block.factors[run] + Packed::kFactorZero);
      numbers[Packed::kRuns + run] = block.offsets[run];
    }
    to.Write<1>(Packed::kFactorsAt,
                Planes<kCoding.factor_bits>::template Join<Packed::kFactorCount>(numbers.data()));
  }
  for (size_t group = 0; group < Packed::kGroups; ++group) {
    to.Write<4>(
        Packed::kCodesAt + group * Packed::kGroupBytes,
        Planes<kCoding.bits>::template Join<kGroupCodes>(&block.codes[group * kGroupCodes]));
  }
}

template <BlockType kType>
OpenBlock<kType> ReadRecord(ColumnRecord<const uint8_t> from) {
  using Packed = PackedBlock<kType>;
  constexpr BlockCoding kCoding = Packed::kCoding;
  OpenBlock<kType> block;
  block.scale = std::bit_cast<uint16_t>(from.Read<2, 2>(0));
  if constexpr (kCoding.has_offsets) {
    block.base = std::bit_cast<uint16_t>(from.Read<2, 2>(Packed::kBaseAt));
  }
  if constexpr (Packed::kFactorCount > 0) {
    const auto numbers = Planes<kCoding.factor_bits>::template Split<Packed::kFactorCount>(
        from.Read<1, Packed::kCodesAt - Packed::kFactorsAt>(Packed::kFactorsAt).data());
    for (size_t run = 0; run < Packed::kRuns; ++run) {
      block.factors[run] = static_cast<int8_t>(numbers[run] - Packed::kFactorZero);
      if constexpr (kCoding.has_offsets) block.offsets[run] = numbers[Packed::kRuns + run];
    }
  }
  for (size_t group = 0; group < Packed::kGroups; ++group) {
    const auto codes = Planes<kCoding.bits>::template Split<kGroupCodes>(
        from.Read<4, Packed::kGroupBytes>(Packed::kCodesAt + group * Packed::kGroupBytes).data());
    std::ranges::copy(codes, &block.codes[group * kGroupCodes]);
  }
  return block;
}

template <BlockType kType>
[[gnu::flatten]] void PackColumn(const uint8_t* from, size_t depth, ColumnRecord<uint8_t> to) {
  constexpr BlockFormat kFormat = FormatOf(kType);
  for (size_t step = 0; step < depth; step += kFormat.weights, from += kFormat.bytes) {
    WriteRecord(Open<kType>(from), to);
    to.block += PackedBlock<kType>::kBytes * to.columns;
  }
}

}  // namespace

size_t BytesOfBlocks(const WeightForm& form, WeightPart /*part*/) {
  size_t bytes = 0;
  WithQuantisedType(form.block_type, [&]<BlockType kType>() { bytes = ColumnBytes<kType>(form); });
  return form.padded_columns() * bytes;
}

void PackBlocks(const WeightForm& form, WeightPart /*part*/, const StoredMatrix& from,
                Interval columns, void* packed) {
  const size_t width = form.panel_columns();
  WithQuantisedType(form.block_type, [&]<BlockType kType>() {
    const size_t column_bytes = ColumnBytes<kType>(form);
    for (size_t first = columns.begin; first < columns.end; first += width) {
      uint8_t* const panel = static_cast<uint8_t*>(packed) + first * column_bytes;
      const size_t count = std::min(width, columns.end - first);
      if (count < width) std::memset(panel, 0, width * column_bytes);
      for (size_t i = 0; i < count; ++i) {
        PackColumn<kType>(static_cast<const uint8_t*>(from.data) + from.IndexOf(0, first + i),
                          form.depth, {panel, width, i});
      }
    }
  });
}

void ReadBlockColumn(const WeightForm& form, const PackedParts& b, size_t column, float* to) {
  const size_t width = form.panel_columns();
  WithQuantisedType(form.block_type, [&]<BlockType kType>() {
    const auto* panel = static_cast<const uint8_t*>(b[kWeightElements]) +
                        (column - column % width) * ColumnBytes<kType>(form);
    for (size_t step = 0; step < form.depth; step += PackedBlock<kType>::kWeights) {
      ReadRecord<kType>({panel, width, column % width}).Widen(to + step);
      panel += PackedBlock<kType>::kBytes * width;
    }
  });
}

}  // namespace gs::cpu
