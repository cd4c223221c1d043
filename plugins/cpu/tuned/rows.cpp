// The loops of rows.hpp, on each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tuned/rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "simd/dispatch.hpp"
#include "simd/math-inl.h"
#include "tuned/rows.hpp"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

// Below these powers of two, a term of a softmax is zero. Attention's terms go on to be multiplied,
// and its limit keeps their products normal too.
constexpr float kLowestSoftmaxPower = -125;
constexpr float kLowestAttentionPower = -80;

struct Sum {
  static constexpr float kIdentity = 0;
  static HWY_INLINE Floats Join(Floats a, Floats b) { return hn::Add(a, b); }
  static HWY_INLINE Floats JoinLanes(Floats v) { return hn::SumOfLanes(kFloats, v); }
};

// It may drop a NaN, which then spoils the sum of the exponentials instead.
struct Largest {
  static constexpr float kIdentity = -std::numeric_limits<float>::infinity();
  static HWY_INLINE Floats Join(Floats a, Floats b) { return hn::Max(a, b); }
  static HWY_INLINE Floats JoinLanes(Floats v) { return hn::MaxOfLanes(kFloats, v); }
};

// Joins term(first, lanes) over a row, and returns the result in every lane. Several partial
// results hide the latency of joining, and lose less to rounding.
template <typename Reduction, typename Term>
HWY_INLINE Floats Reduce(size_t length, const Term& term) {
  const Floats identity = Splat(Reduction::kIdentity);
  Floats partial[4] = {identity, identity, identity, identity};
  size_t done = 0;
  for (; done + 4 * kLanes <= length; done += 4 * kLanes) {
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) {
      partial[i] = Reduction::Join(partial[i], term(done + i * kLanes, kLanes));
    }
  }
  Floats total = Reduction::Join(Reduction::Join(partial[0], partial[1]),
                                 Reduction::Join(partial[2], partial[3]));
  ForEachVector(length - done, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    const Floats v = term(done + first, lanes);
    total = Reduction::Join(
        total, lanes == kLanes ? v : hn::IfThenElse(hn::FirstN(kFloats, lanes), v, identity));
  });
  return Reduction::JoinLanes(total);
}

template <typename Reduction>
HWY_INLINE Floats ReduceValues(const float* values, size_t length) {
  return Reduce<Reduction>(length, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    return LoadFirst(values + first, lanes);
  });
}

void Normalize(const NormOperands& operands, Interval rows) {
  const size_t length = operands.length;
  const Floats count = Splat(static_cast<float>(length));
  for (size_t row = rows.begin; row < rows.end; ++row) {
    const float* x = operands.x + row * length;
    const Floats mean =
        operands.centered ? hn::Div(ReduceValues<Sum>(x, length), count) : hn::Zero(kFloats);
    // A second pass, since the mean of squares less the squared mean cancels badly.
    const Floats squares = Reduce<Sum>(length, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
      const Floats deviation = hn::Sub(LoadFirst(x + first, lanes), mean);
      return hn::Mul(deviation, deviation);
    });
    const float inverse_deviation =
        1 / std::sqrt(hn::GetLane(squares) / static_cast<float>(length) + operands.epsilon);
    if (operands.mean != nullptr) operands.mean[row] = hn::GetLane(mean);
    if (operands.inverse_deviation != nullptr) operands.inverse_deviation[row] = inverse_deviation;

    float* y = operands.y + row * length;
    const float* scale = operands.scale.At(row, 0);
    const float* bias = operands.bias.At(row, 0);
    ForEachVector(length, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
      const Floats unit =
          hn::Mul(hn::Sub(LoadFirst(x + first, lanes), mean), Splat(inverse_deviation));
      const Floats shift = bias != nullptr ? LoadFirst(bias + first, lanes) : hn::Zero(kFloats);
      StoreFirst(hn::MulAdd(unit, LoadFirst(scale + first, lanes), shift), y + first, lanes);
    });
  }
}

// Stores e^(x - largest) in y, which may be x.
HWY_INLINE Floats StoreExponentials(const float* x, float* y, size_t lanes, Floats largest,
                                    float lowest_power) {
  const Floats term = FlushedExp(hn::Sub(LoadFirst(x, lanes), largest), lowest_power);
  StoreFirst(term, y, lanes);
  return term;
}

HWY_INLINE Floats SumExponentials(const float* x, float* y, size_t length, Floats largest,
                                  float lowest_power) {
  return Reduce<Sum>(length, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    return StoreExponentials(x + first, y + first, lanes, largest, lowest_power);
  });
}

// Once y holds the exponentials, turns them into the result.
class SoftmaxFinish {
 public:
  // Only the first lanes of sum differ from one another.
  HWY_INLINE SoftmaxFinish(bool logarithm, Floats largest, Floats sum, size_t distinct_lanes)
      : logarithm_(logarithm), largest_(largest), factor_(hn::Div(Splat(1), sum)) {
    if (!logarithm) return;
    float lanes[kLanes];
    StoreFloats(sum, lanes);
    for (size_t i = 0; i < kLanes; ++i)
      lanes[i] = i < distinct_lanes ? std::log(lanes[i]) : lanes[0];
    factor_ = LoadFloats(lanes);
  }

  HWY_INLINE void Apply(const float* x, float* y, size_t lanes) const {
    StoreFirst(logarithm_ ? hn::Sub(hn::Sub(LoadFirst(x, lanes), largest_), factor_)
                          : hn::Mul(LoadFirst(y, lanes), factor_),
               y, lanes);
  }

 private:
  bool logarithm_;
  Floats largest_;
  Floats factor_;  // The sum's inverse, or its logarithm.
};

HWY_INLINE void SoftmaxRow(const float* x, float* y, size_t length, bool logarithm) {
  const Floats largest = ReduceValues<Largest>(x, length);
  const SoftmaxFinish finish(logarithm, largest,
                             SumExponentials(x, y, length, largest, kLowestSoftmaxPower), 1);
  ForEachVector(length, [&](size_t first, size_t lanes)
                            GS_INLINE_LAMBDA { finish.Apply(x + first, y + first, lanes); });
}

// Each lane is a line of its own, whose elements lie `inner` apart.
HWY_INLINE void SoftmaxColumns(const SoftmaxOperands& operands, size_t offset, size_t lanes) {
  const float* x = operands.x + offset;
  float* y = operands.y + offset;
  const size_t inner = operands.inner;
  const size_t end = operands.length * inner;
  Floats largest = Splat(Largest::kIdentity);
  for (size_t i = 0; i < end; i += inner) largest = hn::Max(largest, LoadFirst(x + i, lanes));
  Floats sum = hn::Zero(kFloats);
  for (size_t i = 0; i < end; i += inner) {
    sum = hn::Add(sum, StoreExponentials(x + i, y + i, lanes, largest, kLowestSoftmaxPower));
  }
  const SoftmaxFinish finish(operands.logarithm, largest, sum, lanes);
  for (size_t i = 0; i < end; i += inner) finish.Apply(x + i, y + i, lanes);
}

void Softmax(const SoftmaxOperands& operands, Interval lines) {
  const size_t length = operands.length;
  const size_t inner = operands.inner;
  if (inner == 1) {
    for (size_t row = lines.begin; row < lines.end; ++row) {
      SoftmaxRow(operands.x + row * length, operands.y + row * length, length, operands.logarithm);
    }
    return;
  }
  for (size_t line = lines.begin; line < lines.end;) {
    const size_t column = line % inner;
    const size_t count = std::min(inner - column, lines.end - line);
    const size_t offset = (line - column) * length + column;
    ForEachVector(count, [&](size_t first, size_t lanes)
                             GS_INLINE_LAMBDA { SoftmaxColumns(operands, offset + first, lanes); });
    line += count;
  }
}

// Applies the scale and the mask in place, and returns the largest score.
HWY_INLINE float MaskScores(float* scores, size_t length, float scale, MatrixView mask) {
  const auto apply = [&](const auto& load_mask) GS_INLINE_LAMBDA {
    return hn::GetLane(Reduce<Largest>(length, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
      const Floats masked =
          hn::MulAdd(LoadFloats(scores + first), Splat(scale), load_mask(first, lanes));
      StoreFloats(masked, scores + first);
      return masked;
    }));
  };
  if (mask.data != nullptr && mask.column_stride == 1) {
    return apply([&](size_t first, size_t lanes)
                     GS_INLINE_LAMBDA { return LoadFirst(mask.data + first, lanes); });
  }
  const Floats uniform = Splat(mask.data != nullptr ? *mask.data : 0);
  return apply([&](size_t, size_t) GS_INLINE_LAMBDA { return uniform; });
}

// Each pass covers all the rows, so that no row waits for its own reduction.
void WeighScores(const ScoreRows& shared_rows, float* factors) {
  const ScoreRows rows = shared_rows;
  for (size_t row = 0; row < rows.rows; ++row) {
    factors[row] = MaskScores(rows.scores + row * rows.stride, rows.length, rows.scale,
                              rows.mask.From(row, 0));
  }
  for (size_t row = 0; row < rows.rows; ++row) {
    float* scores = rows.scores + row * rows.stride;
    const Floats largest = Splat(factors[row]);
    const Floats sum = Reduce<Sum>(rows.length, [&](size_t first, size_t) GS_INLINE_LAMBDA {
      return StoreExponentials(scores + first, scores + first, kLanes, largest,
                               kLowestAttentionPower);
    });
    factors[row] = rows.length > 0 ? 1 / hn::GetLane(sum) : 0;
  }
}

void ScaleRows(MatrixView from, size_t rows, size_t columns, const float* factors, float* to,
               size_t to_row_stride, size_t to_column_stride) {
  for (size_t row = 0; row < rows; ++row, to += to_row_stride) {
    const float* source = from.At(row, 0);
    const float factor = factors[row];
    if (to_column_stride == 1) {
      ForEachVector(columns, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
        StoreFirst(hn::Mul(LoadFirst(source + first, lanes), Splat(factor)), to + first, lanes);
      });
    } else {
      for (size_t i = 0; i < columns; ++i) to[i * to_column_stride] = source[i] * factor;
    }
  }
}

constexpr RowRoutines kRowRoutines = {Normalize, Softmax, WeighScores, ScaleRows};

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gs::cpu {

const RowRoutines& RowRoutinesFor(InstructionSet set) { return *GS_DISPATCH(set, kRowRoutines); }

}  // namespace gs::cpu
#endif
