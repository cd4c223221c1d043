// The loops of wide_loops.hpp, on each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/wide_loops.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "products/wide_loops.hpp"
#include "simd/dispatch.hpp"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
class WideTiles {
 public:
  static void Multiply(const WideProduct& product, Interval rows, Interval columns) {
    HWY_ALIGN T piece[kDepth * kColumns];
    for (size_t column = columns.begin; column < columns.end; column += kColumns) {
      const Interval panel{column, std::min(column + kColumns, columns.end)};
      size_t step = 0;
      do {  // Even with no depth, one pass writes zeros.
        const Interval steps{step, std::min(step + kDepth, product.depth)};
        Pack(product.b, steps, panel, piece);
        size_t row = rows.begin;
        for (; row + kRows <= rows.end; row += kRows)
          AddTile<kRows>(product, row, steps, panel, piece);
        for (; row + 2 <= rows.end; row += 2) AddTile<2>(product, row, steps, panel, piece);
        if (row < rows.end) AddTile<1>(product, row, steps, panel, piece);
        step += kDepth;
      } while (step < product.depth);
    }
  }

 private:
  using Native = hn::Vec<hn::ScalableTag<T>>;
  // The compiler's own vectors multiply 64-bit integers on every instruction set, unlike Highway's.
  using Vector [[gnu::vector_size(sizeof(Native))]] = T;

  static constexpr size_t kWidth = sizeof(Native) / sizeof(T);
  static constexpr size_t kRows = kWideTileRows;
  static constexpr size_t kVectors = HWY_TARGET == HWY_AVX3 ? 4 : 2;
  static constexpr size_t kColumns = kVectors * kWidth;
  static constexpr size_t kDepth = 128;

  static HWY_INLINE Vector AddProduct(T a, Vector b, Vector sum) {
    if constexpr (std::is_floating_point_v<T>) {
      return __builtin_bit_cast(
          Vector, hn::MulAdd(hn::Set(hn::ScalableTag<T>(), a), __builtin_bit_cast(Native, b),
                             __builtin_bit_cast(Native, sum)));
    } else {
      return a * b + sum;
    }
  }

  static HWY_INLINE void CopyRow(const T* from, size_t count, T* to) {
    if (count == kColumns) {
      std::memcpy(to, from, kColumns * sizeof(T));
    } else {
      std::memcpy(to, from, count % kColumns * sizeof(T));
    }
  }

  static void Pack(const WideMatrix& b, Interval steps, Interval panel, T* to) {
    if (panel.size() < kColumns) std::fill_n(to, steps.size() * kColumns, T{});
    for (size_t step = steps.begin; step < steps.end; ++step, to += kColumns) {
      const T* from = b.At<T>(step, panel.begin);
      if (b.column_stride == 1) {
        CopyRow(from, panel.size(), to);
      } else {
        for (size_t i = 0; i < panel.size(); ++i) to[i] = from[i * b.column_stride];
      }
    }
  }

  template <size_t kHeight>
  static void AddTile(const WideProduct& product, size_t row, Interval steps, Interval panel,
                      const T* piece) {
    const WideMatrix a = product.a;
    T* c = static_cast<T*>(product.c) + row * product.columns + panel.begin;
    HWY_ALIGN T tile[kHeight * kColumns];
    Vector sums[kHeight * kVectors] = {};
    for (size_t step = steps.begin; step < steps.end; ++step, piece += kColumns) {
#pragma GCC unroll 32
      for (size_t i = 0; i < kHeight * kVectors; ++i) {
        Vector b;
        std::memcpy(&b, piece + i % kVectors * kWidth, sizeof(b));
        sums[i] = AddProduct(*a.At<T>(row + i / kVectors, step), b, sums[i]);
      }
    }
#pragma GCC unroll 32
    for (size_t i = 0; i < kHeight * kVectors; ++i) {
      const Vector sum = sums[i];
      std::memcpy(tile + i * kWidth, &sum, sizeof(sum));
    }
    for (size_t i = 0; i < kHeight; ++i, c += product.columns) {
      T* from = tile + i * kColumns;
      if (steps.begin == 0) {
        CopyRow(from, panel.size(), c);
      } else if (panel.size() == kColumns) {
        for (size_t j = 0; j < kColumns; ++j) c[j] += from[j];
      } else {
        for (size_t j = 0; j < panel.size(); ++j) c[j] += from[j];
      }
    }
  }
};

constexpr WideLoops kWideLoops = {WideTiles<double>::Multiply, WideTiles<uint32_t>::Multiply,
                                  WideTiles<uint64_t>::Multiply};

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gs::cpu {

const WideLoops& WideLoopsFor(InstructionSet set) { return *GS_DISPATCH(set, kWideLoops); }

}  // namespace gs::cpu
#endif
