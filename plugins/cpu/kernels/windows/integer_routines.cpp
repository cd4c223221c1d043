// Convolutions of bytes, on each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/windows/integer_routines.cpp"
#include "kernels/windows/integer_routines.hpp"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/windows/depthwise-inl.h"
#include "products/narrow/dots-inl.h"
#include "products/narrow/rounding-inl.h"
#include "simd/dispatch.hpp"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

using Result = ops::IntegerConv::Result;

// Networks have filters in powers of two, which the float product's three vectors would not divide.
constexpr size_t kFilterVectors = kRegisters / 8;
constexpr size_t kFilterColumns = kFilterVectors * kLanes;

// For one vector of channels.
template <Result kResult>
class Finisher {
 public:
  HWY_INLINE Finisher(const SumFinish& finish, size_t channel)
      : y_(finish.y), term_(hn::LoadU(kWords, finish.terms + channel)) {
    if constexpr (kResult != Result::kSums) scale_ = LoadFloats(finish.scales + channel);
    if constexpr (kResult == Result::kBytes) {
      const Rounding& rounding = finish.rounding;
      lowest_ = Splat(rounding.lowest - rounding.zero);
      highest_ = Splat(rounding.highest - rounding.zero);
      zero_ = hn::Set(kWords, static_cast<int32_t>(rounding.zero));
    } else if constexpr (kResult == Result::kReals) {
      bias_ = LoadFloats(finish.bias + channel);
      lowest_ = Splat(finish.lowest);
      highest_ = Splat(finish.highest);
    }
  }

  HWY_INLINE void Store(Words sum, size_t at, size_t lanes) const {
    sum = hn::Add(sum, term_);
    if constexpr (kResult == Result::kSums) {
      StoreFirst(sum, kWords, static_cast<int32_t*>(y_) + at, lanes);
    } else {
      const Floats value = hn::Mul(hn::ConvertTo(kFloats, sum), scale_);
      if constexpr (kResult == Result::kBytes) {
        StoreBytes(hn::Add(RoundSmall(AtMost(AtLeast(lowest_, value), highest_)), zero_),
                   static_cast<uint8_t*>(y_) + at, lanes);
      } else {
        StoreFirst(AtMost(AtLeast(hn::Add(value, bias_), lowest_), highest_),
                   static_cast<float*>(y_) + at, lanes);
      }
    }
  }

 private:
  void* y_;
  Words term_, zero_{};
  Floats scale_{}, bias_{}, lowest_{}, highest_{};
};

struct ByteTile {
  const uint8_t* a;
  size_t a_stride;
  const int32_t* panel;
  size_t quads;
  const char* ahead;  // Each step fetches the line there, and moves on by that many bytes.
  size_t ahead_step;
};

template <bool kVnni, size_t kRows, size_t kVectors>
void SumByteTile(const ByteTile& shared, int32_t* to) {
  ByteTile tile = shared;
  Words sums[kRows][kVectors];
  Unrolled<kRows * kVectors>(
      [&](size_t i) GS_INLINE_LAMBDA { sums[i / kVectors][i % kVectors] = hn::Zero(kWords); });
  for (const uint8_t* end = tile.a + 4 * tile.quads; tile.a != end; tile.a += 4) {
    __builtin_prefetch(tile.ahead, /*rw=*/0, /*locality=*/2);
    tile.ahead += tile.ahead_step;
    Words weights[kVectors];
    Unrolled<kVectors>([&](size_t v) GS_INLINE_LAMBDA {
      weights[v] = hn::LoadU(kWords, tile.panel + v * kLanes);
    });
    tile.panel += kVectors * kLanes;
    Unrolled<kRows>([&](size_t row) GS_INLINE_LAMBDA {
      int32_t four = 0;
      std::memcpy(&four, tile.a + row * tile.a_stride, sizeof four);
      Unrolled<kVectors>([&](size_t v) GS_INLINE_LAMBDA {
        AddDot<8, kVnni>(hn::Set(kWords, four), weights[v], sums[row][v]);
      });
    });
  }
  Unrolled<kRows * kVectors>([&](size_t i) GS_INLINE_LAMBDA {
    hn::StoreU(sums[i / kVectors][i % kVectors], kWords,
               to + i / kVectors * kFilterColumns + i % kVectors * kLanes);
  });
}

// `rows` counts from the product's first.
template <Result kResult>
void FinishByteRows(const BytePanelProduct& product, const SumFinish& finish, Interval rows,
                    const int32_t* sums) {
  const int32_t* row_sums = product.row_sums;
  const size_t stride = finish.channels;
  ForEachVector(product.channels.size(), [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    const size_t channel = product.channels.begin + first;
    const Finisher<kResult> finisher(finish, channel);
    const Words zeros = hn::LoadU(kWords, product.zeros + channel);
    size_t at = (product.rows.begin + rows.begin) * stride + channel;
    for (size_t row = rows.begin; row < rows.end; ++row, at += stride) {
      Words sum = hn::LoadU(kWords, sums + (row - rows.begin) * kFilterColumns + first);
      if (row_sums != nullptr) sum = hn::Sub(sum, hn::Mul(zeros, hn::Set(kWords, row_sums[row])));
      finisher.Store(sum, at, lanes);
    }
  });
}

template <bool kVnni>
void MultiplyBytesWith(const BytePanelProduct& product, const SumFinish& finish) {
  // Without the one instruction, products and the operands' halves need registers too.
  constexpr size_t kRows = kVnni ? 6 : 4;
  static constexpr auto kLoops = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::array{
        &SumByteTile<kVnni, kIndex / kFilterVectors + 1, kIndex % kFilterVectors + 1>...};
  }(std::make_index_sequence<kRows * kFilterVectors>());
  static constexpr std::array kFinishes{FinishByteRows<Result::kSums>,
                                        FinishByteRows<Result::kBytes>,
                                        FinishByteRows<Result::kReals>};

  const size_t vectors = DivideUp(product.channels.size(), kLanes);
  const size_t tiles = DivideUp(product.rows.size(), kRows);
  const size_t height = product.rows.size() / tiles;
  const size_t taller_tiles = product.rows.size() % tiles;
  // The tiles fetch the next panel between them.
  const size_t step_bytes = vectors * kLanes * sizeof(int32_t);
  ByteTile tile{
      .a = product.a.data,
      .a_stride = product.a.stride_bytes,
      .panel = product.panel,
      .quads = product.quads,
      .ahead = reinterpret_cast<const char*>(product.panel) + product.quads * step_bytes,
      .ahead_step = std::min(DivideUp(step_bytes, std::min<size_t>(tiles, 16)), kCacheLineBytes)};
  HWY_ALIGN int32_t sums[kRows * kFilterColumns];
  for (size_t index = 0, row = 0; index < tiles; ++index) {
    const size_t rows = height + (index < taller_tiles ? 1 : 0);
    if (index == 16) tile.ahead_step = 0;
    kLoops[(rows - 1) * kFilterVectors + vectors - 1](tile, sums);
    kFinishes[static_cast<size_t>(finish.result)](product, finish, {row, row + rows}, sums);
    tile.a += rows * tile.a_stride;
    tile.ahead += tile.quads * tile.ahead_step;
    row += rows;
  }
}

void MultiplyBytes(InstructionSet set, const BytePanelProduct& product, const SumFinish& finish) {
  if (HasVnni(set)) return MultiplyBytesWith<kIsAvx>(product, finish);
  MultiplyBytesWith<false>(product, finish);
}

void SumByteRows(Patches::Rows a, size_t rows, size_t depth, int32_t* sums) {
  const hn::ScalableTag<uint8_t> bytes;
  const hn::ScalableTag<uint64_t> wide;
  for (size_t row = 0; row < rows; ++row, a.data += a.stride_bytes) {
    auto sum = hn::Zero(wide);
    ForEachVector<hn::MaxLanes(bytes)>(depth, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
      sum = hn::Add(sum, hn::SumsOf8(LoadFirst(bytes, a.data + first, lanes)));
    });
    sums[row] = static_cast<int32_t>(hn::GetLane(hn::SumOfLanes(wide, sum)));
  }
}

template <typename Byte, Result kResult>
struct WidenedChannels {
  HWY_INLINE Floats Pixel(size_t at, size_t lanes) const {
    const auto bytes =
        LoadFirst(hn::Rebind<Byte, FloatTag>(), static_cast<const Byte*>(operands.x) + at, lanes);
    return hn::Sub(hn::ConvertTo(kFloats, hn::PromoteTo(kWords, bytes)), Splat(operands.x_zero));
  }
  HWY_INLINE Floats Weight(size_t at, size_t channel) const {
    return hn::Sub(LoadFloats(operands.weights + at),
                   hn::ConvertTo(kFloats, hn::LoadU(kWords, operands.zeros + channel)));
  }
  HWY_INLINE void Store(Floats sum, size_t at, size_t channel, size_t lanes) const {
    Finisher<kResult>(finish, channel).Store(hn::NearestInt(sum), at, lanes);
  }

  ByteChannels operands;
  SumFinish finish;
};

template <typename Byte, Result kResult>
void ConvolveWidened(const ByteChannels& operands, const PlaceRun& run, const SumFinish& finish) {
  ConvolveDepthwise(WidenedChannels<Byte, kResult>{operands, finish}, run, finish.channels);
}

void ConvolveByteChannels(const ByteChannels& operands, const PlaceRun& run,
                          const SumFinish& finish) {
  // Floats are rounded to uint8 alone.
  static constexpr std::array kUnsigned{ConvolveWidened<uint8_t, Result::kSums>,
                                        ConvolveWidened<uint8_t, Result::kBytes>,
                                        ConvolveWidened<uint8_t, Result::kReals>};
  static constexpr std::array kSigned{ConvolveWidened<int8_t, Result::kSums>,
                                      ConvolveWidened<int8_t, Result::kBytes>};
  const auto result = static_cast<size_t>(finish.result);
  (operands.is_signed ? kSigned[result] : kUnsigned[result])(operands, run, finish);
}

static_assert(kLanes <= kChannelSlack);
constexpr IntegerVisionRoutines kIntegerVisionRoutines = {kLanes, kFilterColumns, MultiplyBytes,
                                                          SumByteRows, ConvolveByteChannels};

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gs::cpu {

const IntegerVisionRoutines& IntegerVisionRoutinesFor(InstructionSet set) {
  return *GS_DISPATCH(set, kIntegerVisionRoutines);
}

}  // namespace gs::cpu
#endif
