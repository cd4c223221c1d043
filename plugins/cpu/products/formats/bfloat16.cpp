// The upper half of a float32.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/formats/bfloat16.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "products/narrow/format-inl.h"
#include "products/narrow/halves-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

constexpr WeightFormat kFormat = FormatOf<Halves<WidenBFloat16s>>();

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

GS_DEFINE_WEIGHT_FORMAT(BFloat16)
