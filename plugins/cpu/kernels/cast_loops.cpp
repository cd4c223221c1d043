// Conversions between all element types.
#include <bit>

#include "kernels/loops.hpp"
#include "kernels/map_elements.hpp"
#include "kernels/scalar.hpp"

namespace gs::cpu::general {
namespace {

// A 16-bit IEEE-style number. It converts through double, so a value is rounded once, ties to even.
template <int kFractionBits>
class ShortFloat {
 public:
  ShortFloat() = default;

  explicit ShortFloat(double value)
      : bits_(static_cast<uint16_t>((std::signbit(value) ? kSign : 0) | Round(std::abs(value)))) {}

  double value() const {
    const uint64_t size = bits_ & ~kSign;
    double result = std::bit_cast<double>((size + kRebias) << kDroppedBits);
    if (size < kSmallestNormal) result = static_cast<double>(size) * kSubnormalStep;
    if (size == kInfinity) result = std::numeric_limits<double>::infinity();
    if (size > kInfinity) result = std::numeric_limits<double>::quiet_NaN();
    return (bits_ & kSign) != 0 ? -result : result;
  }

 private:
  static constexpr uint64_t kSign = 0x8000;
  static constexpr uint64_t kSmallestNormal = uint64_t{1} << kFractionBits;
  static constexpr uint64_t kInfinity = kSign - kSmallestNormal;
  static constexpr int kDroppedBits = 52 - kFractionBits;
  // What turns our exponent field into a double's.
  static constexpr uint64_t kRebias = (1023 - (kInfinity >> kFractionBits) / 2) << kFractionBits;
  static constexpr double kSubnormalStep =
      std::bit_cast<double>((kSmallestNormal + kRebias) << kDroppedBits) / kSmallestNormal;

  [[gnu::noinline]] static uint64_t Round(double size) {
    if (std::isnan(size)) return kInfinity | kSmallestNormal / 2;
    if (size < kSubnormalStep * kSmallestNormal) return std::llrint(size / kSubnormalStep);
    const auto bits = std::bit_cast<uint64_t>(size);
    const uint64_t half = (uint64_t{1} << (kDroppedBits - 1)) - 1 + (bits >> kDroppedBits & 1);
    return std::min(((bits + half) >> kDroppedBits) - kRebias, kInfinity);
  }

  uint16_t bits_ = 0;
};

using Float16 = ShortFloat<10>;
using BFloat16 = ShortFloat<7>;

// Any byte is a valid one, unlike a bool.
class StoredBool {
 public:
  StoredBool() = default;
  explicit StoredBool(bool value) : byte_(value ? 1 : 0) {}
  int value() const { return byte_ != 0 ? 1 : 0; }

 private:
  uint8_t byte_ = 0;
};

template <typename To>
struct CastTo {
  template <typename From>
  To operator()(From element) const {
    if constexpr (std::is_class_v<From>) {
      return (*this)(element.value());
    } else if constexpr (std::is_same_v<To, StoredBool>) {
      return To(element != 0);
    } else if constexpr (std::is_class_v<To>) {
      return To(static_cast<double>(element));
    } else {
      return Convert<To>(element);
    }
  }
};

template <typename Visitor>
TileLoop* WithAnyType(gs_type type, const Visitor& visit) {
  switch (type) {
    case GS_BOOL: return visit(StoredBool{});
    case GS_FLOAT16: return visit(Float16{});
    case GS_BFLOAT16: return visit(BFloat16{});
    default: return WithType(Numbers{}, type, visit);
  }
}

}  // namespace

TileLoop* CastLoop(gs_type from, gs_type to) {
  if (from == to) return CopyLoop(from);
  return WithAnyType(from, [=]<typename From>(From) {
    return WithAnyType(to, []<typename To>(To) { return &MapElements<CastTo<To>, From>; });
  });
}

}  // namespace gs::cpu::general
