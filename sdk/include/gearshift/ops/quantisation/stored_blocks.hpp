// Reads the blocks of block_format.hpp, in plain code and at any alignment.
//
// Every quantised format says the same in other bits. A block is cut into runs, and
//   weight = scale * factors[run] * level(code) - base * offsets[run]
#pragma once

#include <cstring>
#include <span>

#include "gearshift/cpp/halves.hpp"
#include "gearshift/ops/quantisation/block_format.hpp"

namespace gs {

// What a quantised format's codes mean.
struct BlockCoding {
  constexpr int LevelOf(uint8_t code) const {
    return levels != nullptr ? levels[code] : code - zero;
  }

  size_t bits;
  size_t run = 32;         // The weights that share a factor.
  size_t factor_bits = 0;  // Of offsets too. Factors are signed unless there are offsets.
  int zero = 0;
  bool has_offsets = false;
  const int8_t* levels = nullptr;  // If they are not evenly spaced.
};

inline constexpr int8_t kIq4Levels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                        1,    13,   25,  38,  53,  69,  89,  113};
// Twice the values of a 4-bit float.
inline constexpr int8_t kFp4Levels[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

constexpr BlockCoding CodingOf(BlockType type) {
  switch (type) {
    case BlockType::kQ4_0: return {.bits = 4, .zero = 8};
    case BlockType::kQ4_1: return {.bits = 4, .has_offsets = true};
    case BlockType::kQ5_0: return {.bits = 5, .zero = 16};
    case BlockType::kQ5_1: return {.bits = 5, .has_offsets = true};
    case BlockType::kIq4_Nl: return {.bits = 4, .levels = kIq4Levels};
    case BlockType::kMxfp4: return {.bits = 4, .levels = kFp4Levels};
    case BlockType::kQ2_K: return {.bits = 2, .run = 16, .factor_bits = 4, .has_offsets = true};
    case BlockType::kQ3_K: return {.bits = 3, .run = 16, .factor_bits = 6, .zero = 4};
    case BlockType::kQ4_K: return {.bits = 4, .factor_bits = 6, .has_offsets = true};
    case BlockType::kQ5_K: return {.bits = 5, .factor_bits = 6, .has_offsets = true};
    case BlockType::kQ6_K: return {.bits = 6, .run = 16, .factor_bits = 8, .zero = 32};
    case BlockType::kIq4_Xs: return {.bits = 4, .factor_bits = 6, .levels = kIq4Levels};
    default: return {.bits = 8, .zero = 128};
  }
}

// One block with each number apart.
template <BlockType kType>
struct OpenBlock {
  static constexpr BlockCoding kCoding = CodingOf(kType);
  static constexpr size_t kWeights = FormatOf(kType).weights;
  static constexpr size_t kRuns = kWeights / kCoding.run;

  static float ScaleFrom(uint16_t bits) {
    return kType == BlockType::kMxfp4 ? FromBfloat16(bits) : FromFloat16(bits);
  }

  void Widen(float* to) const {
    for (size_t run = 0; run < kRuns; ++run) {
      const float step = ScaleFrom(scale) * static_cast<float>(factors[run]);
      const float offset = FromFloat16(base) * static_cast<float>(offsets[run]);
      for (size_t i = run * kCoding.run; i < (run + 1) * kCoding.run; ++i) {
        to[i] = step * static_cast<float>(kCoding.LevelOf(codes[i]));
        if constexpr (kCoding.has_offsets) to[i] -= offset;
      }
    }
  }

  uint16_t scale = 0;  // The bits of a float16, or for mxfp4 of a bfloat16.
  uint16_t base = 0;   // Of a float16.
  std::array<int8_t, kRuns> factors{1};
  std::array<uint8_t, kRuns> offsets{1};
  std::array<uint8_t, kWeights> codes{};
};

namespace stored_blocks {

template <typename T>
T Read(const uint8_t* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

// Several bytes that are shifted and masked as one, and that divide kBytes.
template <size_t kBytes>
struct ByteWord {
  using Type = std::conditional_t<kBytes % 8 == 0, uint64_t,
                                  std::conditional_t<kBytes == 4, uint32_t, uint8_t>>;

  // Adds the field at `from_bit` of each byte to another byte, at `to_bit`.
  template <size_t kBits>
  static void MoveFields(const uint8_t* from, size_t from_bit, uint8_t* to, size_t to_bit) {
    constexpr auto kMask = static_cast<Type>(UINT64_MAX / 255 * ((1 << kBits) - 1));
    for (size_t i = 0; i < kBytes; i += sizeof(Type)) {
      const auto word = static_cast<Type>(Read<Type>(to + i) |
                                          (Read<Type>(from + i) >> from_bit & kMask) << to_bit);
      std::memcpy(to + i, &word, sizeof(word));
    }
  }
};

// Fields of kBits lie in stretches of kWidth bytes: first the lowest field of each byte of a
// stretch, then the next. They become the codes' bits from `shift` up.
template <size_t kBits, size_t kWidth, size_t kCount>
void AddFields(const uint8_t* from, std::array<uint8_t, kCount>& codes, size_t shift = 0) {
  constexpr size_t kFields = 8 / kBits;
#pragma GCC unroll 16
  for (size_t i = 0; i < kCount / kWidth; ++i) {
    ByteWord<kWidth>::template MoveFields<kBits>(from + i / kFields * kWidth, i % kFields * kBits,
                                                 &codes[i * kWidth], shift);
  }
}

// A bit for each code, in their order.
inline void AddFifthBits(const uint8_t* from, std::array<uint8_t, 32>& codes) {
  constexpr uint64_t kEachByte = UINT64_MAX / 255;
  for (size_t i = 0; i < 4; ++i) {
    // Each byte keeps its own bit of the eight, and the sum carries that to its top.
    const uint64_t tops = (from[i] * kEachByte & 0x8040201008040201) + 127 * kEachByte;
    ByteWord<8>::MoveFields<1>(reinterpret_cast<const uint8_t*>(&tops), 7, &codes[8 * i], 4);
  }
}

// A scale, a minimum if there are offsets, the fifth bits if there are any, and the codes.
template <BlockType kType>
void OpenSmall(const uint8_t* from, OpenBlock<kType>& block) {
  constexpr BlockCoding kCoding = CodingOf(kType);
  if constexpr (kType == BlockType::kMxfp4) {  // Half of 2^(byte - 127).
    block.scale = static_cast<uint16_t>(*from < 2 ? 0x20 << *from : (*from - 1) << 7);
  } else {
    block.scale = Read<uint16_t>(from);
  }
  if constexpr (kCoding.has_offsets) block.base = Read<uint16_t>(from + 2) ^ 0x8000;
  const uint8_t* const end = from + FormatOf(kType).bytes;
  if constexpr (kCoding.bits == 8) {
    for (size_t i = 0; i < 32; ++i) block.codes[i] = from[2 + i] ^ 128;
  } else {
    AddFields<4, 16>(end - 16, block.codes);
  }
  if constexpr (kCoding.bits == 5) AddFifthBits(end - 20, block.codes);
}

// Four runs have a byte for each factor and offset. The others have a nibble for each, and the two
// bits that those bytes have to spare.
template <BlockType kType>
void OpenWithSixBitOffsets(const uint8_t* from, OpenBlock<kType>& block) {
  block.scale = Read<uint16_t>(from);
  block.base = Read<uint16_t>(from + 2);
  for (size_t i = 0; i < 4; ++i) {
    const uint8_t factor = from[4 + i];
    const uint8_t offset = from[8 + i];
    const uint8_t nibbles = from[12 + i];
    block.factors[i] = static_cast<int8_t>(factor & 63);
    block.offsets[i] = offset & 63;
    block.factors[4 + i] = static_cast<int8_t>((nibbles & 15) | factor >> 6 << 4);
    block.offsets[4 + i] = static_cast<uint8_t>(nibbles >> 4 | offset >> 6 << 4);
  }
  AddFields<4, 32>(from + FormatOf(kType).bytes - 128, block.codes);
  if constexpr (kType == BlockType::kQ5_K) AddFields<1, 32>(from + 16, block.codes, 4);
}

// Factors of six bits around 32, of which the low four and the high two lie apart.
template <size_t kLowWidth, size_t kHighWidth, size_t kRuns>
void OpenSplitFactors(const uint8_t* low, const uint8_t* high, std::array<int8_t, kRuns>& factors) {
  std::array<uint8_t, kRuns> codes{};
  AddFields<4, kLowWidth>(low, codes);
  AddFields<2, kHighWidth>(high, codes, 4);
  for (size_t run = 0; run < kRuns; ++run) factors[run] = static_cast<int8_t>(codes[run] - 32);
}

}  // namespace stored_blocks

template <BlockType kType>
OpenBlock<kType> Open(const uint8_t* from) {
  using namespace stored_blocks;
  OpenBlock<kType> block;
  if constexpr (OpenBlock<kType>::kRuns == 1) {
    OpenSmall(from, block);
  } else if constexpr (kType == BlockType::kQ2_K) {
    for (size_t run = 0; run < 16; ++run) {
      block.factors[run] = static_cast<int8_t>(from[run] & 15);
      block.offsets[run] = from[run] >> 4;
    }
    AddFields<2, 32>(from + 16, block.codes);
    block.scale = Read<uint16_t>(from + 80);
    block.base = Read<uint16_t>(from + 82);
  } else if constexpr (kType == BlockType::kQ3_K) {
    AddFields<1, 32>(from, block.codes, 2);
    AddFields<2, 32>(from + 32, block.codes);
    OpenSplitFactors<8, 4>(from + 96, from + 104, block.factors);
    block.scale = Read<uint16_t>(from + 108);
  } else if constexpr (kType == BlockType::kQ6_K) {
    AddFields<4, 64>(from, block.codes);
    AddFields<2, 32>(from + 128, block.codes, 4);
    block.factors = Read<std::array<int8_t, 16>>(from + 192);
    block.scale = Read<uint16_t>(from + 208);
  } else if constexpr (kType == BlockType::kIq4_Xs) {
    block.scale = Read<uint16_t>(from);
    OpenSplitFactors<1, 1>(from + 4, from + 2, block.factors);
    AddFields<4, 16>(from + 8, block.codes);
  } else {
    OpenWithSixBitOffsets(from, block);
  }
  return block;
}

// Calls visit.template operator()<type>(), if the type is a quantised one.
template <size_t kRow = 0, typename Visit>
void WithQuantisedType(BlockType type, const Visit& visit) {
  constexpr BlockFormat kFormat = kBlockFormats[kRow];
  if constexpr (kFormat.is_quantised()) {
    if (type == kFormat.type) return visit.template operator()<kFormat.type>();
  }
  if constexpr (kRow + 1 < kBlockFormats.size()) WithQuantisedType<kRow + 1>(type, visit);
}

// Fills `to`, which is whole blocks, with the weights that are stored from there on.
inline void WidenBlocks(const BlockFormat& format, const void* stored, std::span<float> to) {
  using stored_blocks::Read;
  const auto* from = static_cast<const uint8_t*>(stored);
  if (format.type == BlockType::kF32) {
    for (size_t i = 0; i < to.size(); ++i) to[i] = Read<float>(from + 4 * i);
  } else if (format.type == BlockType::kF16) {
    for (size_t i = 0; i < to.size(); ++i) to[i] = FromFloat16(Read<uint16_t>(from + 2 * i));
  } else if (format.type == BlockType::kBf16) {
    for (size_t i = 0; i < to.size(); ++i) to[i] = FromBfloat16(Read<uint16_t>(from + 2 * i));
  }
  WithQuantisedType(format.type, [&]<BlockType kType>() {
    for (size_t i = 0; i < to.size(); i += format.weights, from += format.bytes) {
      Open<kType>(from).Widen(&to[i]);
    }
  });
}

}  // namespace gs
