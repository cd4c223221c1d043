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

// Images are long, so sums of this many vectors go on in a second, slower one.
constexpr size_t kVectorsInAPart = 128;

Moments MomentsOf(const float* x, size_t length) {
  const auto mean_of = [&](const auto& term) GS_INLINE_LAMBDA {
    double sum = 0;
    for (size_t part = 0; part < length; part += kVectorsInAPart * kLanes) {
      sum += hn::GetLane(Reduce<Sum>(std::min(kVectorsInAPart * kLanes, length - part),
                                     [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
                                       return term(LoadFirst(x + part + first, lanes));
                                     }));
    }
    return sum / static_cast<double>(length);
  };
  const double mean = mean_of([](Floats v) GS_INLINE_LAMBDA { return v; });
  return {mean, mean_of([&](Floats v) GS_INLINE_LAMBDA {
            const Floats deviation = hn::Sub(v, Splat(static_cast<float>(mean)));
            return hn::Mul(deviation, deviation);
          })};
}

void Rescale(const float* x, float* y, size_t length, float mean, float factor, float bias) {
  ForEachVector(length, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    const Floats centred = hn::Sub(LoadFirst(x + first, lanes), Splat(mean));
    StoreFirst(hn::MulAdd(centred, Splat(factor), Splat(bias)), y + first, lanes);
  });
}

void NormalizeColumns(const ColumnNorm& shared) {
  const ColumnNorm norm = shared;
  const size_t end = norm.pixels * norm.stride;
  ForEachVector(norm.channels, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    const float* x = norm.x + first;
    const auto mean_of = [&](const auto& term) GS_INLINE_LAMBDA {
      Floats sum = hn::Zero(kFloats);
      for (size_t at = 0; at < end;) {
        Floats part = hn::Zero(kFloats);
        for (const size_t stop = std::min(at + kVectorsInAPart * norm.stride, end); at < stop;
             at += norm.stride) {
          part = hn::Add(part, term(LoadFirst(x + at, lanes)));
        }
        sum = hn::Add(sum, part);
      }
      return hn::Div(sum, Splat(static_cast<float>(norm.pixels)));
    };
    const Floats mean = mean_of([](Floats v) GS_INLINE_LAMBDA { return v; });
    const Floats variance = mean_of(
        [&](Floats v) GS_INLINE_LAMBDA { return hn::Mul(hn::Sub(v, mean), hn::Sub(v, mean)); });
    const Floats factor = hn::Div(LoadFirst(norm.scale + first, lanes),
                                  hn::Sqrt(hn::Add(variance, Splat(norm.epsilon))));
    const Floats bias = LoadFirst(norm.bias + first, lanes);
    for (size_t at = 0; at < end; at += norm.stride) {
      StoreFirst(hn::MulAdd(hn::Sub(LoadFirst(x + at, lanes), mean), factor, bias),
                 norm.y + first + at, lanes);
    }
  });
}

void BlendRows(const float* x, std::span<const WeightedPixel> lists, size_t first_pixel,
               size_t taps, size_t length, float* y) {
  for (; !lists.empty(); lists = lists.subspan(taps), y += length) {
    ForEachVector(length, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
      Floats sum = hn::Zero(kFloats);
      for (const auto [pixel, weight] : lists.first(taps)) {
        if (weight == 0) break;
        sum = hn::MulAdd(LoadFirst(x + (pixel - first_pixel) * length + first, lanes),
                         Splat(weight), sum);
      }
      StoreFirst(sum, y + first, lanes);
    });
  }
}

// The pixels of a vector of places mostly lie within one vector, which is then permuted.
void SpreadColumns(const float* x, size_t lines, size_t pixels, std::span<const WeightedPixel> list,
                   float* y) {
  constexpr size_t kLinesAtOnce = 16;
  const size_t places = list.size();
  for (size_t line = 0; line < lines; line += kLinesAtOnce) {
    const Interval some{line, std::min(line + kLinesAtOnce, lines)};
    ForEachVector(places, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
      const size_t start = list[first].pixel;
      int32_t offsets[kLanes] = {};
      bool is_near = true;
      for (size_t lane = 0; lane < lanes; ++lane) {
        const size_t offset = list[first + lane].pixel - start;
        is_near = is_near && offset < kLanes;
        offsets[lane] = static_cast<int32_t>(offset % kLanes);
      }
      const auto order = hn::SetTableIndices(kFloats, offsets);
      for (size_t row = some.begin; row < some.end; ++row) {
        const float* from = x + row * pixels;
        float* to = y + row * places + first;
        if (is_near) {
          const Floats near = LoadFirst(from + start, std::min(kLanes, pixels - start));
          StoreFirst(hn::TableLookupLanes(near, order), to, lanes);
          continue;
        }
        for (size_t i = 0; i < lanes; ++i)
          std::memcpy(to + i, from + list[first + i].pixel, sizeof(float));
      }
    });
  }
}

// The best of a line, and then the first or last place that holds it.
int64_t FindExtremeOfRow(const ExtremeSearch& search) {
  const Floats sign = Splat(search.finds_largest ? 1 : -1);
  const float* x = search.x;
  auto has_nan = hn::FirstN(kFloats, 0);
  const Floats best =
      Reduce<Largest>(search.length, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
        const Floats v = LoadFirst(x + first, lanes);
        has_nan = hn::Or(has_nan, hn::IsNaN(v));
        return hn::Mul(v, sign);
      });
  const bool seeks_nan = !hn::AllFalse(kFloats, has_nan);
  const float sought = hn::GetLane(hn::Mul(best, sign));
  const size_t length = search.length;
  size_t passed = 0;
  for (; !seeks_nan && passed + kLanes <= length; passed += kLanes) {
    const float* part = search.prefers_last ? x + length - passed - kLanes : x + passed;
    if (!hn::AllFalse(kFloats, hn::Eq(LoadFloats(part), Splat(sought)))) break;
  }
  for (;; ++passed) {
    const size_t place = search.prefers_last ? length - 1 - passed : passed;
    if (seeks_nan ? std::isnan(x[place]) : x[place] == sought) return static_cast<int64_t>(place);
  }
}

void FindExtremes(const ExtremeSearch& shared) {
  const ExtremeSearch search = shared;
  if (search.stride == 1) {
    *search.places = FindExtremeOfRow(search);
    return;
  }
  const hn::RebindToSigned<FloatTag> words;
  const Floats sign = Splat(search.finds_largest ? 1 : -1);
  ForEachVector(search.columns, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    size_t row = search.prefers_last ? search.length - 1 : 0;
    const auto load = [&]() GS_INLINE_LAMBDA {
      return hn::Mul(LoadFirst(search.x + row * search.stride + first, lanes), sign);
    };
    Floats best = load();
    auto place = hn::Set(words, static_cast<int32_t>(row));
    for (size_t step = 1; step < search.length; ++step) {
      row = search.prefers_last ? row - 1 : row + 1;
      const Floats v = load();
      const auto wins = hn::AndNot(hn::Le(v, best), hn::Eq(best, best));
      best = hn::IfThenElse(wins, v, best);
      place = hn::IfThenElse(hn::RebindMask(words, wins), hn::Set(words, static_cast<int32_t>(row)),
                             place);
    }
    int32_t places[kLanes];
    hn::StoreU(place, words, places);
    std::copy_n(places, lanes, search.places + first);
  });
}

constexpr RowRoutines kRowRoutines = {Normalize, Softmax,       ActivateRow, LogSumExp,
                                      FindAbove, MomentsOf,     Rescale,     NormalizeColumns,
                                      BlendRows, SpreadColumns, FindExtremes};

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gs::cpu {

const RowRoutines& RowRoutinesFor(InstructionSet set) { return *GS_DISPATCH(set, kRowRoutines); }

}  // namespace gs::cpu
#endif
