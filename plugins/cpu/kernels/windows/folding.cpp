// The loops of pools, on each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/windows/folding.cpp"
#include "kernels/windows/folding.hpp"

#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <limits>

#include "simd/dispatch.hpp"
#include "simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

template <typename T>
struct LargestOf {
  using Element = T;
  using Limits = std::numeric_limits<T>;
  using Vector = hn::Vec<hn::ScalableTag<T>>;
  static constexpr T kEmpty = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();

  static HWY_INLINE Vector Step(Vector best, Vector x) {
    if constexpr (Limits::has_quiet_NaN) {
      return hn::IfThenElse(hn::Eq(x, x), AtLeast(best, x), x);
    } else {
      return hn::Max(best, x);
    }
  }
  static HWY_INLINE Vector Finish(Vector best, float /*count*/) { return best; }
};

struct MeanOf {
  using Element = float;
  static constexpr float kEmpty = 0;

  static HWY_INLINE Floats Step(Floats sum, Floats x) { return hn::Add(sum, x); }
  static HWY_INLINE Floats Finish(Floats sum, float count) { return hn::Div(sum, Splat(count)); }
};

struct NormOf : MeanOf {
  static HWY_INLINE Floats Step(Floats sum, Floats x) { return hn::MulAdd(x, x, sum); }
  static HWY_INLINE Floats Finish(Floats sum, float /*count*/) { return hn::Sqrt(sum); }
};

// kStep is the step, or 0 for any.
template <size_t kStep, typename Tag>
HWY_INLINE hn::Vec<Tag> LoadEvery(Tag tag, const hn::TFromD<Tag>* from, size_t step, size_t lanes) {
  constexpr size_t kWidth = hn::MaxLanes(Tag());
  if constexpr (kStep == 1 || kWidth == 1) {
    return LoadFirst(tag, from, lanes);
#if HWY_TARGET != HWY_SCALAR
  } else if constexpr (kStep == 2) {
    const size_t count = 2 * lanes - 1;
    if (count < kWidth) return hn::ConcatEven(tag, hn::Zero(tag), LoadFirst(tag, from, count));
    return hn::ConcatEven(tag, LoadFirst(tag, from + kWidth, count - kWidth), hn::LoadU(tag, from));
#endif
  } else {
    hn::TFromD<Tag> picked[kWidth] = {};
    for (size_t lane = 0; lane < lanes; ++lane) picked[lane] = from[lane * step];
    return hn::LoadU(tag, picked);
  }
}

// Takes kLines at a time, since each total waits for its last step. Returns the first that is left.
template <typename Fold, size_t kStep, size_t kLines>
size_t FoldLinesFrom(const Folding& shared, size_t line) {
  using T = typename Fold::Element;
  using Tag = hn::ScalableTag<T>;
  const Folding f = shared;  // No store can change a copy.
  for (; line + kLines <= f.lines; line += kLines) {
    const T* x = static_cast<const T*>(f.x) + line * f.x_stride;
    T* y = static_cast<T*>(f.y) + line * f.y_stride;
    ForEachVector<hn::MaxLanes(Tag())>(f.length, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
      hn::Vec<Tag> totals[kLines];
      for (auto& total : totals) total = hn::Set(Tag(), Fold::kEmpty);
      for (const TapRun taps : f.taps) {
        const T* pixel = x + taps.pixel * f.pixel_size + first * f.step;
        for (size_t tap = 0; tap < taps.count; ++tap, pixel += f.pixel_size) {
#pragma GCC unroll 4
          for (size_t i = 0; i < kLines; ++i) {
            totals[i] = Fold::Step(totals[i],
                                   LoadEvery<kStep>(Tag(), pixel + i * f.x_stride, f.step, lanes));
          }
        }
      }
#pragma GCC unroll 4
      for (size_t i = 0; i < kLines; ++i) {
        StoreFirst(Fold::Finish(totals[i], f.count), Tag(), y + i * f.y_stride + first, lanes);
      }
    });
  }
  return line;
}

template <typename Fold, size_t kStep>
void FoldLines(const Folding& folding) {
  size_t left = 0;
  if constexpr (kStep != 0) left = FoldLinesFrom<Fold, kStep, 4>(folding, 0);
  FoldLinesFrom<Fold, kStep, 1>(folding, left);
}

template <typename Fold>
void FoldWith(const Folding& folding) {
  if (folding.step == 1 || folding.length == 1) return FoldLines<Fold, 1>(folding);
  return folding.step == 2 ? FoldLines<Fold, 2>(folding) : FoldLines<Fold, 0>(folding);
}

FoldingLoop* ChooseFolding(ops::Pool::Kind kind, gs_type type) {
  if (kind == ops::Pool::Kind::kAverage) return FoldWith<MeanOf>;
  if (kind == ops::Pool::Kind::kNorm) return FoldWith<NormOf>;
  if (type == GS_FLOAT32) return FoldWith<LargestOf<float>>;
  return type == GS_INT8 ? FoldWith<LargestOf<int8_t>> : FoldWith<LargestOf<uint8_t>>;
}

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gs::cpu {

FoldingLoop* FoldingLoopFor(InstructionSet set, ops::Pool::Kind kind, gs_type type) {
  return GS_DISPATCH(set, ChooseFolding)(kind, type);
}

}  // namespace gs::cpu
#endif
