// Products of signed bytes and unsigned weights. No sum saturates on any instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/narrow/integer_product.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "products/narrow/panel-inl.h"
#include "products/narrow/rounding-inl.h"
#include "simd/dispatch.hpp"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

constexpr size_t kRoundedRows = kTileRows / 2;  // Each has sums in integers and in floats.

// In each lane, adds the products of four unsigned bytes of kBits each and four signed ones.
// Seven bits also stand for codes of up to 128.
template <size_t kBits, bool kVnni>
HWY_INLINE void AddDot(Words weights, Words a, Words& sum) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  // Highway has no operation for any of these instructions.
  const hn::Repartition<int16_t, WordTag> pairs;
  const auto sum_pairs = [](auto x, auto y) GS_INLINE_LAMBDA {
    Words products;
    asm("vpmaddwd %2, %1, %0" : "=v"(products.raw) : "v"(x.raw), "v"(y.raw));
    return products;
  };
  if constexpr (kVnni) {
    auto raw =
        sum.raw;  // If the instruction named an array's element, GCC would keep it in memory.
    asm("vpdpbusd %2, %1, %0" : "+v"(raw) : "v"(weights.raw), "v"(a.raw));
    sum.raw = raw;
  } else if constexpr (kBits < 8) {  // Two such products fit in 16 bits.
    Words products;
    asm("vpmaddubsw %2, %1, %0" : "=v"(products.raw) : "v"(weights.raw), "v"(a.raw));
    sum = hn::Add(sum, sum_pairs(products, hn::Set(pairs, 1)));
  } else {
    const auto b = hn::BitCast(hn::Repartition<uint16_t, WordTag>(), weights);
    const auto x = hn::BitCast(pairs, a);
    const Words even =
        sum_pairs(hn::ShiftRight<8>(hn::ShiftLeft<8>(b)), hn::ShiftRight<8>(hn::ShiftLeft<8>(x)));
    sum = hn::Add(sum, hn::Add(even, sum_pairs(hn::ShiftRight<8>(b), hn::ShiftRight<8>(x))));
  }
#else
  Unrolled<4>([&](size_t i) GS_INLINE_LAMBDA {
    const int shift = static_cast<int>(8 * i);
    const Words b = hn::And(hn::ShiftRightSame(weights, shift), hn::Set(kWords, 255));
    sum = hn::Add(sum, hn::Mul(b, hn::ShiftRight<24>(hn::ShiftLeftSame(a, 24 - shift))));
  });
#endif
}

// Sums the words in the range.
template <size_t kBits, bool kVnni, size_t kRows>
HWY_INLINE void SumWords(const int32_t* panel, Interval range, const int8_t* a, size_t a_stride,
                         ReadAhead& read_ahead, Words (&sums)[kRows][kTileVectors]) {
  constexpr size_t kQuads = 8 / kBits;
  ForEachTileVector<kRows>([&](size_t row, size_t v)
                               GS_INLINE_LAMBDA { sums[row][v] = hn::Zero(kWords); });
  for (size_t word = range.begin; word < range.end; ++word) {
    read_ahead.Round();
    Unrolled<kQuads>([&](size_t quad) GS_INLINE_LAMBDA {
      Words weights[kTileVectors];
      Unrolled<kTileVectors>([&](size_t v) GS_INLINE_LAMBDA {
        weights[v] = hn::LoadU(kWords, panel + word * kPanelColumns + v * kLanes);
        if (quad == 1) weights[v] = hn::ShiftRight<4>(weights[v]);
        if (kBits == 4) weights[v] = hn::And(weights[v], hn::Set(kWords, 0x0f0f0f0f));
      });
      Unrolled<kRows>([&](size_t row) GS_INLINE_LAMBDA {
        int32_t four = 0;
        std::memcpy(&four, a + row * a_stride + (word * kQuads + quad) * 4, 4);
        Unrolled<kTileVectors>([&](size_t v) GS_INLINE_LAMBDA {
          AddDot<kBits, kVnni>(weights[v], hn::Set(kWords, four), sums[row][v]);
        });
      });
    });
  }
}

// Calls body(place, read_ahead) for nearly equal tiles, panel by panel.
template <typename Body>
HWY_INLINE void ForEachIntegerTile(const GemmBlock& block, size_t most_rows, const void* b,
                                   size_t words, const Body& body) {
  const size_t tiles = DivideUp(block.rows.size(), most_rows);
  const size_t height = block.rows.size() / tiles;
  const size_t taller_tiles = block.rows.size() % tiles;
  for (size_t column = block.columns.begin; column < block.columns.end; column += kPanelColumns) {
    ReadAhead read_ahead =
        ReadNextPanel(static_cast<const int32_t*>(b) + column * words, words, tiles);
    TilePlace place{block.rows.begin, 0, column, PanelWidthAt(block, column)};
    for (size_t index = 0; index < tiles; ++index, place.row += place.rows) {
      place.rows = height + (index < taller_tiles ? 1 : 0);
      body(place, read_ahead);
    }
  }
}

template <size_t kBits, bool kVnni, size_t kRows>
void MultiplyRoundedTile(const NarrowPanel& shared_panel, RoundedRows a,
                         ReadAhead& shared_read_ahead, float* to) {
  const NarrowPanel panel = shared_panel;  // Copies can live in registers.
  ReadAhead read_ahead = shared_read_ahead;
  Floats totals[kRows][kTileVectors];
  ForEachTileVector<kRows>([&](size_t row, size_t v)
                               GS_INLINE_LAMBDA { totals[row][v] = hn::Zero(kFloats); });
  for (size_t word = 0, block = 0; word < panel.word_count; word += panel.block_words, ++block) {
    Words sums[kRows][kTileVectors];
    SumWords<kBits, kVnni>(panel.words,
                           {word, std::min(word + panel.block_words, panel.word_count)}, a.codes(),
                           a.stride_bytes(), read_ahead, sums);
#pragma GCC unroll 4
    for (size_t v = 0; v < kTileVectors; ++v) {
      const Floats scales = panel.Scales(block, v);
      const Floats zeros = panel.Zeros(block, v);
#pragma GCC unroll 4
      for (size_t row = 0; row < kRows; ++row) {
        const auto& [scale, code_sum] = a.From(row).summaries()[block];
        const Floats sum =
            hn::NegMulAdd(zeros, Splat(code_sum), hn::ConvertTo(kFloats, sums[row][v]));
        totals[row][v] = hn::MulAdd(sum, hn::Mul(scales, Splat(scale)), totals[row][v]);
      }
    }
  }
  shared_read_ahead = read_ahead;
  ForEachTileVector<kRows>([&](size_t row, size_t v) GS_INLINE_LAMBDA {
    StoreFloats(totals[row][v], to + row * kPanelColumns + v * kLanes);
  });
}

template <bool kVnni>
void MultiplyRounded(const WeightForm& form, RoundedRows a, const GemmOperands& operands,
                     const PackedParts& b, const GemmBlock& block) {
  static constexpr auto kLoops = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::array{std::array{&MultiplyRoundedTile<4, kVnni, kIndex + 1>...},
                      std::array{&MultiplyRoundedTile<8, kVnni, kIndex + 1>...}};
  }(std::make_index_sequence<kRoundedRows>());
  const auto& loops = kLoops[form.encoding == Encoding::kNibbles ? 0 : 1];
  const auto finish = GemmRoutinesFor(form.set).finish;
  HWY_ALIGN float sums[kRoundedRows * kPanelColumns];
  ForEachIntegerTile(block, kRoundedRows, b[kWeightElements], form.words(),
                     [&](const TilePlace& place, ReadAhead& read_ahead) GS_INLINE_LAMBDA {
                       loops[place.rows - 1]({form, b, place.column}, a.From(place.row), read_ahead,
                                             sums);
                       finish(operands, {sums, kPanelColumns}, place);
                     });
}

template <size_t kBits, bool kVnni, size_t kRows>
void SumIntegerTile(const int32_t* panel, size_t words, const int8_t* a, size_t a_stride,
                    ReadAhead& shared_read_ahead, int32_t* to) {
  ReadAhead read_ahead = shared_read_ahead;
  Words sums[kRows][kTileVectors];
  SumWords<kBits, kVnni>(panel, {0, words}, a, a_stride, read_ahead, sums);
  shared_read_ahead = read_ahead;
  ForEachTileVector<kRows>([&](size_t row, size_t v) GS_INLINE_LAMBDA {
    hn::StoreU(sums[row][v], kWords, to + row * kPanelColumns + v * kLanes);
  });
}

// Takes the zero points out of a tile's sums, and scales them.
void CorrectSums(const IntegerOperands& operands, const TilePlace& place, const int32_t* sums,
                 float* to, size_t to_stride) {
  const int32_t* row_sums = operands.row_sums + place.row;
  const bool is_scaled = operands.scales != nullptr;
  const size_t rows = place.rows;
  ForEachVector(place.columns, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    const size_t column = place.column + first;
    const Words zeros = hn::Sub(hn::LoadU(kWords, operands.b_zeros + column),
                                hn::Set(kWords, operands.b_lowered_by));
    const Words shared =
        hn::Mul(hn::LoadU(kWords, operands.column_sums + column), hn::Set(kWords, operands.a_zero));
    const Floats scales = is_scaled ? LoadFloats(operands.scales + column) : Splat(1);
    for (size_t row = 0; row < rows; ++row) {
      const Words sum = hn::Sub(hn::LoadU(kWords, sums + row * kPanelColumns + first),
                                hn::Add(shared, hn::Mul(zeros, hn::Set(kWords, row_sums[row]))));
      const Floats result =
          is_scaled ? hn::Mul(hn::ConvertTo(kFloats, sum), scales) : hn::BitCast(kFloats, sum);
      StoreFirst(result, to + row * to_stride + first, lanes);
    }
  });
}

template <size_t kBits, bool kVnni>
void MultiplyCodes(InstructionSet set, const IntegerOperands& operands, const GemmBlock& block) {
  // Without the one instruction, products and the operands' halves need registers too.
  constexpr size_t kRows = kVnni ? kTileRows : (kBits < 8 ? kTileRows - 1 : kTileRows / 2);
  static constexpr auto kLoops = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::array{&SumIntegerTile<kBits, kVnni, kIndex + 1>...};
  }(std::make_index_sequence<kRows>());
  const auto finish = GemmRoutinesFor(set).finish;
  const GemmOperands& output = operands.output;
  const size_t words = DivideUp(block.sizes.depth, 4);
  HWY_ALIGN int32_t sums[kRows * kPanelColumns];
  HWY_ALIGN float scaled[kRows * kPanelColumns];
  const auto multiply_tile = [&](const TilePlace& place, ReadAhead& read_ahead) GS_INLINE_LAMBDA {
    kLoops[place.rows - 1](static_cast<const int32_t*>(operands.b) + place.column * words, words,
                           operands.a + place.row * operands.a_stride, operands.a_stride,
                           read_ahead, sums);
    if (output.epilogue.IsIdentity()) {
      return CorrectSums(operands, place, sums,
                         output.c + place.row * output.c_stride + place.column, output.c_stride);
    }
    CorrectSums(operands, place, sums, scaled, kPanelColumns);
    finish(output, {scaled, kPanelColumns}, place);
  };
  ForEachIntegerTile(block, kRows, operands.b, words, multiply_tile);
}

template <bool kVnni>
void MultiplyIntegers(InstructionSet set, const IntegerOperands& operands, const GemmBlock& block) {
  if constexpr (!kVnni && (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3)) {
    if (operands.b_is_narrow) return MultiplyCodes<7, false>(set, operands, block);
  }
  MultiplyCodes<8, kVnni>(set, operands, block);
}

template <bool kVnni>
constexpr IntegerRoutines kRoutinesWith = {
    RoundRow,    MultiplyRounded<kVnni>, MultiplyIntegers<kVnni>, CopyRowOfBytes, FindRange,
    RoundToBytes};

const IntegerRoutines& BestIntegerRoutines() {
#if HWY_TARGET == HWY_AVX3
  if (__builtin_cpu_supports("avx512vnni")) return kRoutinesWith<true>;
#endif
  return kRoutinesWith<false>;
}

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gs::cpu {

const IntegerRoutines& IntegerRoutinesFor(InstructionSet set) {
  return GS_DISPATCH(set, BestIntegerRoutines)();
}

}  // namespace gs::cpu
#endif
