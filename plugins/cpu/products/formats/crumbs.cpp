// Codes of 2 bits. A word is sixteen steps: the first four in the lowest bits of its bytes, the
// next four above those, and so on. So a shift and a mask give what an integer dot product takes.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/formats/crumbs.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "products/narrow/codes-inl.h"
#include "products/narrow/format-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

struct Crumbs : ScaledCodes<2> {
  using ScaledCodes::ScaledCodes;

  // Transposes each word, as four bytes of four codes.
  static void Pack(const WeightForm& form, WeightPart part, const StoredPanel& from, void* to) {
    ScaledCodes::Pack(form, part, from, to);
    if (part != kWeightElements) return;
    for (uint32_t& word : std::span(static_cast<uint32_t*>(to), form.groups() * kPanelColumns)) {
      const uint32_t blocks = (word ^ word >> 12) & 0x0000f0f0;
      word ^= blocks | blocks << 12;
      const uint32_t codes = (word ^ word >> 6) & 0x00cc00cc;
      word ^= codes | codes << 6;
    }
  }

  static HWY_INLINE Floats Unpack(Words words, size_t step, const Scaling& scaling) {
    const Words shifted = hn::ShiftRightSame(words, static_cast<int>(step % 4 * 8 + step / 4 * 2));
    return WeightsOf(hn::ConvertTo(kFloats, hn::And(shifted, hn::Set(kWords, 3))), scaling);
  }

  static HWY_INLINE Words Quad(Words words, size_t quad) {
    return hn::And(hn::ShiftRightSame(words, static_cast<int>(2 * quad)),
                   hn::Set(kWords, 0x03030303));
  }
};

constexpr WeightFormat kFormat = FormatOf<Crumbs>();

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

GS_DEFINE_WEIGHT_FORMAT(Crumbs)
