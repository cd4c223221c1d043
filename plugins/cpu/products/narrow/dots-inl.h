// Sums of products of signed bytes and unsigned codes. None saturates on any instruction set.
#if defined(GEARSHIFT_CPU_DOTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_DOTS_INL_H
#undef GEARSHIFT_CPU_DOTS_INL_H
#else
#define GEARSHIFT_CPU_DOTS_INL_H
#endif

#include "products/narrow/panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

inline constexpr bool kIsAvx = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

// Whether vectors of this width have the one instruction that AddDot is.
HWY_INLINE bool HasVnni(InstructionSet set) {
  return set.Has(HWY_TARGET == HWY_AVX3 ? Capability::kAvx512Vnni : Capability::kAvxVnni);
}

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
    // If the instruction named an array's element, GCC would keep it in memory.
    auto raw = sum.raw;
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(raw) : "v"(weights.raw), "v"(a.raw));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(raw) : "x"(weights.raw), "x"(a.raw));
#endif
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

// Sums the groups in the range. Of a format, it needs only what reads the codes.
template <bool kVnni, typename Codes, size_t kRows>
HWY_INLINE void SumGroups(const Codes& panel, Interval range, const int8_t* a, size_t a_stride,
                          ReadAhead& read_ahead, Words (&sums)[kRows][kTileVectors]) {
  ForEachTileVector<kRows>([&](size_t row, size_t v)
                               GS_INLINE_LAMBDA { sums[row][v] = hn::Zero(kWords); });
  for (size_t group = range.begin; group < range.end; ++group) {
    read_ahead.Round();
    Unrolled<Codes::kGroupSteps / 4>([&](size_t quad) GS_INLINE_LAMBDA {
      Words weights[kTileVectors];
      Unrolled<kTileVectors>(
          [&](size_t v) GS_INLINE_LAMBDA { weights[v] = Codes::Quad(panel.Load(group, v), quad); });
      Unrolled<kRows>([&](size_t row) GS_INLINE_LAMBDA {
        int32_t four = 0;
        std::memcpy(&four, a + row * a_stride + group * Codes::kGroupSteps + quad * 4, 4);
        Unrolled<kTileVectors>([&](size_t v) GS_INLINE_LAMBDA {
          AddDot<Codes::kCodeBits, kVnni>(weights[v], hn::Set(kWords, four), sums[row][v]);
        });
      });
    });
  }
}

// Calls body(place, read_ahead) for nearly equal tiles of the panel that starts at that column.
template <typename Body>
HWY_INLINE void ForEachTileOfPanel(const GemmBlock& block, size_t most_rows, size_t column,
                                   const PackedPanel& panel, const Body& body) {
  const size_t tiles = DivideUp(block.rows.size(), most_rows);
  const size_t height = block.rows.size() / tiles;
  const size_t taller_tiles = block.rows.size() % tiles;
  ReadAhead read_ahead = panel.ReadNext(tiles);
  TilePlace place{block.rows.begin, 0, column, PanelWidthAt(block, column)};
  for (size_t index = 0; index < tiles; ++index, place.row += place.rows) {
    place.rows = height + (index < taller_tiles ? 1 : 0);
    body(place, read_ahead);
  }
}

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
