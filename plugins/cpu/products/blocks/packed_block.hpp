// How the quantised formats of a checkpoint are packed: in their stored size, and all alike.
//
// A block becomes a record of four parts. A panel interleaves its columns' records element by
// element, so that a vector spans columns, and its blocks follow each other: one stream of bytes.
#pragma once

#include "gearshift/ops/quantisation/stored_blocks.hpp"
#include "products/narrow/weight_form.hpp"

namespace gs::cpu {

// Numbers of kBits, cut into planes of 8, 4, 2 or 1 bits. A plane holds its first numbers in the
// lowest field of its bytes, and the next in the field above, so a shift and a mask read a vector.
template <size_t kBits>
struct Planes {
  static constexpr size_t kLowBits = std::bit_floor(kBits);
  static constexpr size_t kHighBits = kBits - kLowBits;

  template <size_t kCount>
  static std::array<uint8_t, kCount> Split(const uint8_t* planes) {
    constexpr size_t kLowBytes = kCount * kLowBits / 8;
    std::array<uint8_t, kCount> numbers{};
    stored_blocks::AddFields<kLowBits, kLowBytes>(planes, numbers);
    if constexpr (kHighBits > 0) {
      stored_blocks::AddFields<kHighBits, kCount * kHighBits / 8>(planes + kLowBytes, numbers,
                                                                  kLowBits);
    }
    return numbers;
  }

  template <size_t kCount>
  static std::array<uint8_t, kCount * kBits / 8> Join(const uint8_t* numbers) {
    std::array<uint8_t, kCount * kBits / 8> planes{};
    PutFields<kLowBits, kCount>(numbers, 0, planes.data());
    if constexpr (kHighBits > 0) {
      PutFields<kHighBits, kCount>(numbers, kLowBits, &planes[kCount * kLowBits / 8]);
    }
    return planes;
  }

 private:
  template <size_t kFieldBits, size_t kCount>
  static void PutFields(const uint8_t* numbers, size_t shift, uint8_t* plane) {
    constexpr size_t kBytes = kCount * kFieldBits / 8;
#pragma GCC unroll 8
    for (size_t field = 0; field < 8 / kFieldBits; ++field) {
      stored_blocks::ByteWord<kBytes>::template MoveFields<kFieldBits>(
          numbers + field * kBytes, shift, plane, field * kFieldBits);
    }
  }
};

inline constexpr size_t kGroupCodes = 32;

// Where the parts lie in one column's record, in bytes.
template <BlockType kType>
struct PackedBlock {
  static constexpr BlockCoding kCoding = CodingOf(kType);
  static constexpr size_t kWeights = OpenBlock<kType>::kWeights;
  static constexpr size_t kRuns = OpenBlock<kType>::kRuns;
  static constexpr size_t kGroups = kWeights / kGroupCodes;

  // The scale and the base come first, with 16 bits each.
  static constexpr size_t kBaseAt = 2;
  // The runs' factors, counted from the lowest, and then their offsets. An element is a byte.
  static constexpr size_t kFactorsAt = kCoding.has_offsets ? 4 : 2;
  static constexpr size_t kFactorCount = kRuns == 1 ? 0 : kRuns * (kCoding.has_offsets ? 2 : 1);
  static constexpr int kFactorZero = kCoding.has_offsets ? 0 : (1 << kCoding.factor_bits) / 2;
  // The codes, with planes for each group. An element is four bytes, as a dot product takes.
  static constexpr size_t kCodesAt = kFactorsAt + kFactorCount * kCoding.factor_bits / 8;
  static constexpr size_t kGroupBytes = kGroupCodes * kCoding.bits / 8;
  static constexpr size_t kBytes = kCodesAt + kGroups * kGroupBytes;
};

template <BlockType kType>
size_t ColumnBytes(const WeightForm& form) {
  return form.depth / PackedBlock<kType>::kWeights * PackedBlock<kType>::kBytes;
}

// These are a WeightFormat's, for any width of panel.
size_t BytesOfBlocks(const WeightForm& form, WeightPart part);
void PackBlocks(const WeightForm& form, WeightPart part, const StoredMatrix& from, Interval columns,
                void* packed);
void ReadBlockColumn(const WeightForm& form, const PackedParts& b, size_t column, float* to);

}  // namespace gs::cpu
