// Codes of 4 bits. A word is eight steps: the first four in the low halves of its bytes, and the
// others in the high halves. So a mask gives what an integer dot product takes.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/formats/nibbles.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "products/narrow/codes-inl.h"
#include "products/narrow/format-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

struct Nibbles : ScaledCodes<4> {
  using ScaledCodes::ScaledCodes;

  static void Pack(const WeightForm& form, WeightPart part, const StoredPanel& from, void* to) {
    ScaledCodes::Pack(form, part, from, to);
    if (part != kWeightElements) return;
    for (uint32_t& word : std::span(static_cast<uint32_t*>(to), form.groups() * kPanelColumns)) {
      const uint32_t middle_bytes = (word ^ word >> 8) & 0x0000ff00;
      word ^= middle_bytes | middle_bytes << 8;
      const uint32_t middle_nibbles = (word ^ word >> 4) & 0x00f000f0;
      word ^= middle_nibbles | middle_nibbles << 4;
    }
  }

  static HWY_INLINE Floats Unpack(Words words, size_t step, const Scaling& scaling) {
    const Words shifted = hn::ShiftRightSame(words, static_cast<int>(step % 4 * 8 + step / 4 * 4));
#if HWY_TARGET == HWY_AVX3
    const Floats codes{_mm512_permutexvar_ps(  // A permutation reads four bits of each index.
        shifted.raw, _mm512_setr_ps(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))};
#else
    const Floats codes = hn::ConvertTo(kFloats, hn::And(shifted, hn::Set(kWords, 15)));
#endif
    return WeightsOf(codes, scaling);
  }

  static HWY_INLINE Words Quad(Words words, size_t quad) {
    return hn::And(quad == 0 ? words : hn::ShiftRight<4>(words), hn::Set(kWords, 0x0f0f0f0f));
  }
};

constexpr WeightFormat kFormat = FormatOf<Nibbles>();

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

GS_DEFINE_WEIGHT_FORMAT(Nibbles)
