// Products in float32 with narrow weights. A few rows unpack each weight in a register. More rows
// unpack a piece of a panel, and give that to the float product. Both sum in the same order.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/narrow/unpacking_product.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "products/narrow/panel-inl.h"
#include "products/row-inl.h"
#include "simd/dispatch.hpp"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

constexpr size_t kDirectRows = kTileRows / 2;
constexpr size_t kPieceBytes = 24 << 10;  // It stays in the first level.
constexpr size_t kPieceDepth = kPieceBytes / sizeof(float) / kPanelColumns;

template <Encoding kEncoding>
HWY_INLINE Floats LoadHalves(const uint16_t* from) {
  if constexpr (kEncoding == Encoding::kBFloat16) {
    const auto halves = hn::LoadU(hn::Rebind<uint16_t, FloatTag>(), from);
    return hn::BitCast(kFloats, hn::ShiftLeft<16>(hn::PromoteTo(kWords, halves)));
  } else {
#if HWY_TARGET == HWY_SCALAR
    return Splat(WidenFloat16(*from));  // Highway's own turns infinity into a number.
#else
    const hn::Rebind<hwy::float16_t, FloatTag> tag;
    return hn::PromoteTo(kFloats, hn::LoadU(tag, reinterpret_cast<const hwy::float16_t*>(from)));
#endif
  }
}

template <size_t kBits>
HWY_INLINE Floats ExtractCodes(Words words, size_t step) {
  const Words shifted = hn::ShiftRightSame(words, static_cast<int>(step * kBits));
#if HWY_TARGET == HWY_AVX3
  if constexpr (kBits == 4) {  // A permutation reads four bits of each index.
    return Floats{_mm512_permutexvar_ps(
        shifted.raw, _mm512_setr_ps(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))};
  }
#endif
  return hn::ConvertTo(kFloats, hn::And(shifted, hn::Set(kWords, (1 << kBits) - 1)));
}

// Calls visit(step, a row of the panel) for each step in the words, and each_word() between them.
template <Encoding kEncoding, typename EachWord, typename Visit>
HWY_INLINE void Unpack(const NarrowPanel& panel, Interval range, const EachWord& each_word,
                       const Visit& visit) {
  constexpr size_t kSteps = StepsPerWord(kEncoding);
  constexpr bool kIsScaled = kSteps > 2;
  for (size_t word = range.begin, block = word / panel.block_words; word < range.end; ++block) {
    Floats scales[kTileVectors];
    Floats offsets[kTileVectors];
    if constexpr (kIsScaled) {
      Unrolled<kTileVectors>([&](size_t v) GS_INLINE_LAMBDA {
        scales[v] = panel.Scales(block, v);
        offsets[v] = hn::Mul(panel.Zeros(block, v), scales[v]);
      });
    }
    for (const size_t end = std::min(range.end, (block + 1) * panel.block_words); word < end;
         ++word) {
      each_word();
      const int32_t* from = panel.words + word * kPanelColumns;
      Words words[kTileVectors];
      Unrolled<kTileVectors>(
          [&](size_t v) GS_INLINE_LAMBDA { words[v] = hn::LoadU(kWords, from + v * kLanes); });
      Unrolled<kSteps>([&](size_t step) GS_INLINE_LAMBDA {
        Floats row[kTileVectors];
        Unrolled<kTileVectors>([&](size_t v) GS_INLINE_LAMBDA {
          if constexpr (kIsScaled) {
            row[v] = hn::MulSub(ExtractCodes<32 / kSteps>(words[v], step), scales[v], offsets[v]);
          } else {
            row[v] = LoadHalves<kEncoding>(reinterpret_cast<const uint16_t*>(from) +
                                           step * kPanelColumns + v * kLanes);
          }
        });
        visit(word * kSteps + step, row);
      });
    }
  }
}

template <Encoding kEncoding, size_t kRows>
void MultiplyDirectly(const NarrowPanel& shared_panel, const float* a, size_t a_stride, float* to) {
  const NarrowPanel panel = shared_panel;
  Floats sums[kRows][kTileVectors];
  ForEachTileVector<kRows>([&](size_t row, size_t v)
                               GS_INLINE_LAMBDA { sums[row][v] = hn::Zero(kFloats); });
  ReadAhead read_ahead = ReadNextPanel(panel.words, panel.word_count, 1);
  Unpack<kEncoding>(
      panel, {0, panel.word_count}, [&]() GS_INLINE_LAMBDA { read_ahead.Round(); },
      [&](size_t step, const Floats* weights) GS_INLINE_LAMBDA {
        Unrolled<kRows>([&](size_t row) GS_INLINE_LAMBDA {
          const Floats element = Splat(a[row * a_stride + step]);
          Unrolled<kTileVectors>(
              [&](size_t v) GS_INLINE_LAMBDA { AddProduct(element, weights[v], sums[row][v]); });
        });
      });
  ForEachTileVector<kRows>([&](size_t row, size_t v) GS_INLINE_LAMBDA {
    StoreFloats(sums[row][v], to + row * kPanelColumns + v * kLanes);
  });
}

template <Encoding kEncoding>
void MultiplyFewRows(const WeightForm& form, const GemmOperands& operands, const PackedParts& b,
                     const GemmBlock& block) {
  static constexpr auto kLoops = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
    return std::array{&MultiplyDirectly<kEncoding, kIndex + 1>...};
  }(std::make_index_sequence<kDirectRows>());
  const auto finish = GemmRoutinesFor(form.set).finish;
  HWY_ALIGN float sums[kDirectRows * kPanelColumns];
  for (size_t column = block.columns.begin; column < block.columns.end; column += kPanelColumns) {
    kLoops[block.rows.size() - 1]({form, b, column},
                                  operands.a + block.rows.begin * operands.a_stride,
                                  operands.a_stride, sums);
    finish(operands, {sums, kPanelColumns},
           {block.rows.begin, block.rows.size(), column, PanelWidthAt(block, column)});
  }
}

template <Encoding kEncoding>
void MultiplyUnpacking(const WeightForm& form, const GemmOperands& operands, const PackedParts& b,
                       const GemmBlock& whole_block) {
  constexpr size_t kSteps = StepsPerWord(kEncoding);
  GemmBlock block = whole_block;
  if constexpr (kSteps == 2) {
    if (block.rows.size() == 1) {
      block.columns = MultiplyLoneRow<LoadHalves<kEncoding>>(
          operands, block, static_cast<const uint16_t*>(b[kWeightElements]), form.words() * kSteps,
          GemmRoutinesFor(form.set).finish);
    }
  }
  if (block.rows.size() <= kDirectRows && form.depth % kSteps == 0) {
    return MultiplyFewRows<kEncoding>(form, operands, b, block);
  }
  const auto multiply_piece = GemmRoutinesFor(form.set).multiply_piece;
  HWY_ALIGN float unpacked[(kPieceDepth + 1) * kPanelColumns];
  for (size_t column = block.columns.begin; column < block.columns.end; column += kPanelColumns) {
    const NarrowPanel panel(form, b, column);
    const size_t columns = PanelWidthAt(block, column);
    const size_t width = RoundUp(columns, kLanes);
    for (size_t first = 0; first < form.depth; first += kPieceDepth) {
      const size_t depth = std::min(kPieceDepth, form.depth - first);
      const Interval words{first / kSteps, DivideUp(first + depth, kSteps)};
      // In a narrow panel, each row overwrites what the one before wrote too much.
      Unpack<kEncoding>(
          panel, words, []() GS_INLINE_LAMBDA {},
          [&](size_t step, const Floats* row) GS_INLINE_LAMBDA {
            Unrolled<kTileVectors>([&](size_t v) GS_INLINE_LAMBDA {
              StoreFloats(row[v], unpacked + (step - first) * width + v * kLanes);
            });
          });
      const auto* next = reinterpret_cast<const float*>(panel.words + words.end * kPanelColumns);
      multiply_piece(operands, block, {unpacked, first, depth, column, columns},
                     {next, kPieceDepth / kSteps * kPanelColumns});
    }
  }
}

constexpr std::array<UnpackingProduct*, 4> kUnpackingProducts = {
    MultiplyUnpacking<Encoding::kFloat16>, MultiplyUnpacking<Encoding::kBFloat16>,
    MultiplyUnpacking<Encoding::kNibbles>, MultiplyUnpacking<Encoding::kBytes>};

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gs::cpu {

UnpackingProduct* UnpackingProductFor(InstructionSet set, Encoding encoding) {
  return (*GS_DISPATCH(set, kUnpackingProducts))[static_cast<size_t>(encoding)];
}

}  // namespace gs::cpu
#endif
