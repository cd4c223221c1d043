// Codes of 8 bits. A word is four steps, which is what an integer dot product takes.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/formats/bytes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "products/narrow/codes-inl.h"
#include "products/narrow/format-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

struct Bytes : ScaledCodes<8> {
  using ScaledCodes::ScaledCodes;

  static HWY_INLINE Floats Unpack(Words words, size_t step, const Scaling& scaling) {
    const Words shifted = hn::ShiftRightSame(words, static_cast<int>(8 * step));
    return WeightsOf(hn::ConvertTo(kFloats, hn::And(shifted, hn::Set(kWords, 255))), scaling);
  }

  static HWY_INLINE Words Quad(Words words, size_t /*quad*/) { return words; }
};

constexpr WeightFormat kFormat = FormatOf<Bytes>();

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

GS_DEFINE_WEIGHT_FORMAT(Bytes)
