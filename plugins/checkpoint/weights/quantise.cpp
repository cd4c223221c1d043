#include "weights/quantise.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "gearshift/ops/quantisation/stored_blocks.hpp"
#include "weights/grid_search.hpp"

namespace gs::checkpoint {
namespace {

// Of a finite number. The product moves the exponent's bias, and makes the subnormals.
uint16_t NearestFloat16(float value) {
  const uint32_t bits = (std::bit_cast<uint32_t>(std::abs(value) * 0x1p-112F) + 0x1000) >> 13;
  return static_cast<uint16_t>(std::min(bits, 0x7BFFU) | (value < 0 ? 0x8000 : 0));
}

template <typename T>
void Put(std::byte*& out, const T& value) {
  std::memcpy(out, &value, sizeof value);
  out += sizeof value;
}

// The inverse of stored_blocks::AddFields.
template <size_t kBits, size_t kWidth, size_t kCount>
void PutFields(std::byte*& out, const uint8_t* codes, int shift = 0) {
  constexpr size_t kFields = 8 / kBits;
  for (size_t first = 0; first < kCount; first += kWidth * kFields) {
    std::array<uint8_t, kWidth> bytes{};
    for (size_t field = 0; field < kFields; ++field) {
      for (size_t i = 0; i < kWidth; ++i) {
        const int bits = codes[first + field * kWidth + i] >> shift & ((1 << kBits) - 1);
        bytes[i] |= static_cast<uint8_t>(bits << field * kBits);
      }
    }
    Put(out, bytes);
  }
}

// The blocks that one batch of runs makes, with a lane for each run.
template <BlockType kType>
class BlockBatch {
 public:
  static constexpr BlockCoding kCoding = CodingOf(kType);
  static constexpr size_t kRuns = OpenBlock<kType>::kRuns;
  static constexpr size_t kBlockWeights = FormatOf(kType).weights;
  static constexpr size_t kWeights = kLanes * kCoding.run;

  explicit BlockBatch(std::span<const float> values) {
    // Kernels negate 8-bit levels, so those leave out -128.
    constexpr int kHighest = (1 << kCoding.bits) - 1 - kCoding.zero;
    const RunBatch runs(values, kCoding.run, std::max(-kCoding.zero, -127), kHighest);
    const Grids ideal =
        kCoding.has_offsets ? runs.FitStepsAndOffsets(3) : runs.FitSteps(kCoding.bits < 8 ? 12 : 1);
    ChooseScales(ideal);
    if constexpr (kRuns > 1) TryNeighbours(runs);
    runs.Round(GridsOf(factors_, offsets_), kCoding.zero, codes_.data());
  }

  void Write(size_t block, std::byte*& out) const {
    const uint8_t* codes = &codes_[block * kBlockWeights];
    if constexpr (kType == BlockType::kQ6_K) {
      PutFields<4, 64, 256>(out, codes);
      PutFields<2, 32, 256>(out, codes, 4);
      for (const float factor : factors_) Put(out, static_cast<int8_t>(factor));
    }
    Put(out, NearestFloat16(scales_[block * kRuns]));
    if constexpr (kType == BlockType::kQ8_0) {
      for (size_t i = 0; i < kBlockWeights; ++i) Put(out, static_cast<uint8_t>(codes[i] ^ 128));
    } else if constexpr (kRuns == 1) {
      if constexpr (kCoding.bits == 5) PutFields<1, 1, 32>(out, codes, 4);
      PutFields<4, 16, 32>(out, codes);
    } else if constexpr (kCoding.has_offsets) {
      Put(out, NearestFloat16(bases_[block * kRuns]));
      PutSixBitNumbers(block * kRuns, out);
      if constexpr (kCoding.bits == 5) PutFields<1, 32, 256>(out, codes, 4);
      PutFields<4, 32, 256>(out, codes);
    }
  }

 private:
  static constexpr float kLowestFactor = kCoding.has_offsets ? 0 : -127;
  static constexpr float kHighestFactor = kCoding.has_offsets ? 63 : 127;

  // Each block's largest number gets the highest multiple of its float16 unit.
  static void ShareUnits(const Lanes& ideal, Lanes& units, Lanes& multiples) {
    for (size_t first = 0; first < kLanes; first += kRuns) {
      float largest = 0;
      for (size_t i = first; i < first + kRuns; ++i)
        largest = std::max(largest, std::abs(ideal[i]));
      const float unit = FromFloat16(NearestFloat16(largest / kHighestFactor));
      for (size_t i = first; i < first + kRuns; ++i) {
        units[i] = unit;
        multiples[i] = unit > 0 ? WithinLimits(std::rint(ideal[i] / unit)) : 0;
      }
    }
  }

  static float WithinLimits(float factor) {
    return std::min(std::max(factor, kLowestFactor), kHighestFactor);
  }

  void ChooseScales(const Grids& ideal) {
    if constexpr (kRuns == 1) {
      for (size_t i = 0; i < kLanes; ++i) scales_[i] = FromFloat16(NearestFloat16(ideal.step[i]));
      factors_.fill(1);
    } else {
      ShareUnits(ideal.step, scales_, factors_);
      ShareUnits(ideal.offset, bases_, offsets_);
    }
  }

  Grids GridsOf(const Lanes& factors, const Lanes& offsets) const {
    Grids grids;
    for (size_t i = 0; i < kLanes; ++i) {
      grids.step[i] = scales_[i] * factors[i];
      grids.offset[i] = bases_[i] * offsets[i];
    }
    return grids;
  }

  // The nearest factor and the nearest offset are often not the best pair.
  void TryNeighbours(const RunBatch& runs) {
    constexpr int kOffsetReach = kCoding.has_offsets ? 1 : 0;
    const Lanes first_factors = factors_;
    const Lanes first_offsets = offsets_;
    Lanes errors = runs.Errors(GridsOf(factors_, offsets_));
    for (int factor = -1; factor <= 1; ++factor) {
      for (int offset = -kOffsetReach; offset <= kOffsetReach; ++offset) {
        if ((factor == 0 && offset == 0) || factor * offset < 0) continue;
        const Lanes factors = Moved(first_factors, factor);
        const Lanes offsets = Moved(first_offsets, offset);
        KeepBetter(factors, offsets, runs.Errors(GridsOf(factors, offsets)), errors);
      }
    }
  }

  static Lanes Moved(Lanes numbers, int by) {
    for (float& number : numbers) number = WithinLimits(number + static_cast<float>(by));
    return numbers;
  }

  void KeepBetter(const Lanes& factors, const Lanes& offsets, const Lanes& found, Lanes& errors) {
#pragma omp simd
    for (size_t i = 0; i < kLanes; ++i) {
      const bool is_better = found[i] < errors[i];
      factors_[i] = is_better ? factors[i] : factors_[i];
      offsets_[i] = is_better ? offsets[i] : offsets_[i];
      errors[i] = is_better ? found[i] : errors[i];
    }
  }

  void PutSixBitNumbers(size_t first, std::byte*& out) const {
    std::array<uint8_t, 12> bytes{};
    for (size_t i = 0; i < 4; ++i) {
      const auto factor = static_cast<int>(factors_[first + 4 + i]);
      const auto offset = static_cast<int>(offsets_[first + 4 + i]);
      bytes[i] = static_cast<uint8_t>(static_cast<int>(factors_[first + i]) | factor >> 4 << 6);
      bytes[4 + i] = static_cast<uint8_t>(static_cast<int>(offsets_[first + i]) | offset >> 4 << 6);
      bytes[8 + i] = static_cast<uint8_t>((factor & 15) | offset << 4);
    }
    Put(out, bytes);
  }

  Lanes scales_{};
  Lanes bases_{};
  Lanes factors_{};
  Lanes offsets_{};
  std::array<uint8_t, kWeights> codes_{};
};

template <BlockType kType>
void PutBlocks(std::span<const float> values, std::byte* out) {
  using Batch = BlockBatch<kType>;
  while (!values.empty()) {
    const size_t count = std::min(values.size(), Batch::kWeights);
    const Batch batch(values.first(count));
    for (size_t block = 0; block < count / Batch::kBlockWeights; ++block) batch.Write(block, out);
    values = values.subspan(count);
  }
}

}  // namespace

void Quantise(const BlockFormat& format, std::span<const float> values, std::byte* out) {
  switch (format.type) {
    case BlockType::kF32: std::memcpy(out, values.data(), values.size_bytes()); break;
    case BlockType::kF16:
      for (const float value : values) Put(out, NearestFloat16(value));
      break;
    case BlockType::kBf16:
      for (const float value : values) {
        Put(out, static_cast<uint16_t>((std::bit_cast<uint32_t>(value) + 0x8000) >> 16));
      }
      break;
    case BlockType::kQ8_0: PutBlocks<BlockType::kQ8_0>(values, out); break;
    case BlockType::kQ5_0: PutBlocks<BlockType::kQ5_0>(values, out); break;
    case BlockType::kQ4_0: PutBlocks<BlockType::kQ4_0>(values, out); break;
    case BlockType::kQ6_K: PutBlocks<BlockType::kQ6_K>(values, out); break;
    case BlockType::kQ5_K: PutBlocks<BlockType::kQ5_K>(values, out); break;
    case BlockType::kQ4_K: PutBlocks<BlockType::kQ4_K>(values, out); break;
    default: Fail(GS_INTERNAL, "nothing writes ", format.name);
  }
}

}  // namespace gs::checkpoint
