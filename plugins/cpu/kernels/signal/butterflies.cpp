// The passes of butterflies.hpp. Lanes take neighbours in a run, which share their roots.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/signal/butterflies.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/signal/butterflies.hpp"
#include "simd/dispatch.hpp"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename Tag>
struct Points {
  HWY_INLINE Points operator+(const Points& other) const {
    return {hn::Add(real, other.real), hn::Add(imaginary, other.imaginary)};
  }
  HWY_INLINE Points operator-(const Points& other) const {
    return {hn::Sub(real, other.real), hn::Sub(imaginary, other.imaginary)};
  }
  HWY_INLINE Points TimesI() const { return {hn::Neg(imaginary), real}; }
  HWY_INLINE Points Times(std::complex<double> root) const {
    const auto cosine = hn::Set(Tag(), root.real());
    const auto sine = hn::Set(Tag(), root.imag());
    return {hn::NegMulAdd(imaginary, sine, hn::Mul(real, cosine)),
            hn::MulAdd(real, sine, hn::Mul(imaginary, cosine))};
  }
  HWY_INLINE void AddScaled(const Points& other, double factor) {
    real = hn::MulAdd(other.real, hn::Set(Tag(), factor), real);
    imaginary = hn::MulAdd(other.imaginary, hn::Set(Tag(), factor), imaginary);
  }

  hn::Vec<Tag> real;
  hn::Vec<Tag> imaginary;
};

template <size_t kRadix>
using RadixRoots = std::array<std::complex<double>, kRadix>;

// Opposite points share their cosines, and their sines but for the sign.
template <size_t kRadix, typename Tag>
HWY_INLINE void TransformOdd(const Points<Tag>* x, const RadixRoots<kRadix>& roots,
                             Points<Tag>* y) {
  y[0] = x[0];
#pragma GCC unroll 4
  for (size_t k = 1; k <= kRadix / 2; ++k) {
    y[0] = y[0] + (x[k] + x[kRadix - k]);
    Points<Tag> even = x[0];
    Points<Tag> odd{hn::Zero(Tag()), hn::Zero(Tag())};
#pragma GCC unroll 4
    for (size_t j = 1; j <= kRadix / 2; ++j) {
      even.AddScaled(x[j] + x[kRadix - j], roots[j * k % kRadix].real());
      odd.AddScaled(x[j] - x[kRadix - j], roots[j * k % kRadix].imag());
    }
    y[k] = even + odd.TimesI();
    y[kRadix - k] = even - odd.TimesI();
  }
}

template <size_t kRadix, typename Tag>
HWY_INLINE void TransformPoints(const Points<Tag>* x, const RadixRoots<kRadix>& roots,
                                Points<Tag>* y) {
  if constexpr (kRadix == 2) {
    y[0] = x[0] + x[1];
    y[1] = x[0] - x[1];
  } else if constexpr (kRadix == 4) {
    const Points<Tag> turned = (x[1] - x[3]).TimesI();
    y[0] = (x[0] + x[2]) + (x[1] + x[3]);
    y[1] = (x[0] - x[2]) - turned;
    y[2] = (x[0] + x[2]) - (x[1] + x[3]);
    y[3] = (x[0] - x[2]) + turned;
  } else {
    TransformOdd<kRadix>(x, roots, y);
  }
}

// The run is whole vectors of Tag.
template <size_t kRadix, typename Tag>
void RunPassWith(const FourierPass& shared_pass) {
  const FourierPass pass = shared_pass;  // No store can change a copy.
  RadixRoots<kRadix> roots;
  for (size_t k = 0; k < kRadix; ++k) roots[k] = pass.roots[k * pass.count * pass.root_step];
  for (size_t point = 0; point < pass.count; ++point) {
    for (size_t first = 0; first < pass.run; first += hn::MaxLanes(Tag())) {
      Points<Tag> x[kRadix];
      Points<Tag> y[kRadix];
#pragma GCC unroll 8
      for (size_t j = 0; j < kRadix; ++j) {
        const size_t at = (point + j * pass.count) * pass.run + first;
        x[j] = {hn::LoadU(Tag(), pass.from.real + at), hn::LoadU(Tag(), pass.from.imaginary + at)};
      }
      TransformPoints<kRadix>(x, roots, y);
#pragma GCC unroll 8
      for (size_t k = 0; k < kRadix; ++k) {
        if (k > 0) y[k] = y[k].Times(pass.roots[k * point * pass.root_step]);
        const size_t at = (point * kRadix + k) * pass.run + first;
        hn::StoreU(y[k].real, Tag(), pass.to.real + at);
        hn::StoreU(y[k].imaginary, Tag(), pass.to.imaginary + at);
      }
    }
  }
}

template <size_t kRadix>
void RunPass(const FourierPass& pass) {
  using Wide = hn::ScalableTag<double>;
  if (pass.run % hn::MaxLanes(Wide()) == 0) return RunPassWith<kRadix, Wide>(pass);
  RunPassWith<kRadix, hn::CappedTag<double, 1>>(pass);
}

constexpr Butterflies kButterflies = {
    {{4, RunPass<4>}, {2, RunPass<2>}, {3, RunPass<3>}, {5, RunPass<5>}, {7, RunPass<7>}}};

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gs::cpu {

const Butterflies& ButterfliesFor(InstructionSet set) { return *GS_DISPATCH(set, kButterflies); }

}  // namespace gs::cpu
#endif
