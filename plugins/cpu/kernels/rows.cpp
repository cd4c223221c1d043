// The loops of rows.hpp, on each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cmath>

#include "kernels/rows-inl.h"
#include "kernels/rows.hpp"
#include "simd/dispatch.hpp"
#include "simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

// Below this power of two, a term of a softmax is zero.
constexpr float kLowestSoftmaxPower = -125;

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

// Returns the row to normalize. Unless the sum is an output, it waits in y.
HWY_INLINE const float* AddSkip(const NormOperands& operands, size_t row) {
  const float* x = operands.x + row * operands.length;
  if (operands.skip == nullptr) return x;
  const float* skip = operands.skip + row % operands.skip_rows * operands.length;
  const float* bias = operands.skip_bias;
  float* sum = (operands.sum != nullptr ? operands.sum : operands.y) + row * operands.length;
  ForEachVector(operands.length, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    const Floats v = hn::Add(LoadFirst(x + first, lanes), LoadFirst(skip + first, lanes));
    StoreFirst(bias != nullptr ? hn::Add(v, LoadFirst(bias + first, lanes)) : v, sum + first,
               lanes);
  });
  return sum;
}

void Normalize(const NormOperands& operands, Interval rows) {
  const size_t length = operands.length;
  const Floats count = Splat(static_cast<float>(length));
  for (size_t row = rows.begin; row < rows.end; ++row) {
    const float* x = AddSkip(operands, row);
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
HWY_INLINE Floats StoreExponentials(const float* x, float* y, size_t lanes, Floats largest) {
  const Floats term = FlushedExp(hn::Sub(LoadFirst(x, lanes), largest), kLowestSoftmaxPower);
  StoreFirst(term, y, lanes);
  return term;
}

HWY_INLINE Floats SumExponentials(const float* x, float* y, size_t length, Floats largest) {
  return Reduce<Sum>(length, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    return StoreExponentials(x + first, y + first, lanes, largest);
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
  const SoftmaxFinish finish(logarithm, largest, SumExponentials(x, y, length, largest), 1);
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
    sum = hn::Add(sum, StoreExponentials(x + i, y + i, lanes, largest));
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

template <typename Function>
HWY_INLINE void ActivateWith(const ActivationRow& shared_row, const Function& function) {
  const ActivationRow row = shared_row;  // A vector store could change anything in memory.
  ForEachVector(row.length, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    Floats x = LoadFirst(row.x + first, lanes);
    if (row.bias != nullptr) x = hn::Add(x, LoadFirst(row.bias + first, lanes));
    Floats y = function(x);
    if (row.factors != nullptr) y = hn::Mul(y, LoadFirst(row.factors + first, lanes));
    StoreFirst(y, row.y + first, lanes);
  });
}

void ActivateRow(const ActivationRow& row) {
  switch (row.curve) {
    case Curve::kGelu: return ActivateWith(row, [](Floats x) GS_INLINE_LAMBDA { return Gelu(x); });
    case Curve::kGeluTanh:
      return ActivateWith(row, [](Floats x) GS_INLINE_LAMBDA { return GeluTanh(x); });
    case Curve::kSwish:
      return ActivateWith(row, [alpha = row.alpha](Floats x) GS_INLINE_LAMBDA {
        return hn::Mul(x, Sigmoid(hn::Mul(x, Splat(alpha))));
      });
  }
}

float LogSumExp(const float* x, size_t length) {
  const Floats largest = ReduceValues<Largest>(x, length);
  const Floats sum = Reduce<Sum>(length, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    return FlushedExp(hn::Sub(LoadFirst(x + first, lanes), largest), kLowestSoftmaxPower);
  });
  return hn::GetLane(largest) + std::log(hn::GetLane(sum));
}

size_t FindAbove(const float* x, size_t length, float bound) {
  size_t place = 0;
  while (place + kLanes <= length &&
         hn::AllTrue(kFloats, hn::Le(LoadFloats(x + place), Splat(bound)))) {
    place += kLanes;
  }
  while (place < length && x[place] <= bound) ++place;
  return place;
}

constexpr RowRoutines kRowRoutines = {Normalize, Softmax, ActivateRow, LogSumExp, FindAbove};

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gs::cpu {

const RowRoutines& RowRoutinesFor(InstructionSet set) { return *GS_DISPATCH(set, kRowRoutines); }

}  // namespace gs::cpu
#endif
