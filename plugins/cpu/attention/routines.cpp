// The loops of routines.hpp, on each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "attention/routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <limits>

#include "attention/routines.hpp"
#include "attention/stretch-inl.h"
#include "simd/dispatch.hpp"
#include "simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

static_assert(kLanes <= kScorePadding);

// Below this power of two, a weight is zero. That keeps its products with the values normal too.
constexpr float kLowestWeightPower = -80;
// Floats this low are 1e22 apart, so beside any higher mask such a key's weight is exactly zero.
constexpr float kHidingMask = -1e30f;

HWY_INLINE bool HidesVector(const float* mask) {
  return hn::AllTrue(kFloats, hn::Le(LoadFloats(mask), Splat(kHidingMask)));
}

HWY_INLINE Interval WithoutHiddenEnds(const float* mask, Interval all) {
  Interval seen = all;
  while (seen.size() >= kLanes && HidesVector(mask + seen.end - kLanes)) seen.end -= kLanes;
  while (seen.size() > 0 && mask[seen.end - 1] <= kHidingMask) --seen.end;
  if (seen.size() == 0) return all;
  while (seen.size() > kLanes && HidesVector(mask + seen.begin)) seen.begin += kLanes;
  return seen;
}

Interval Narrow(std::span<QueryRow> rows, bool has_mask_for_each_key) {
  Interval any{SIZE_MAX, 0};
  for (QueryRow& row : rows) {
    const float* mask = row.mask;
    if (has_mask_for_each_key && row.seen.size() > 0 &&
        std::min(mask[row.seen.begin], mask[row.seen.end - 1]) <= kHidingMask) [[unlikely]] {
      row.seen = WithoutHiddenEnds(mask, row.seen);
    }
    any = {std::min(any.begin, row.seen.begin), std::max(any.end, row.seen.end)};
  }
  return any;
}

// Without their signs, floats are in the order of their bits, and NaN comes last.
bool IsModerate(MatrixView matrix, size_t rows, size_t columns) {
  const hn::RebindToSigned<FloatTag> bits;
  auto largest = hn::Zero(bits);
  const auto take = [&](Floats v) GS_INLINE_LAMBDA {
    largest = hn::Max(largest, hn::BitCast(bits, hn::Abs(v)));
  };
  for (size_t row = 0; row < rows; ++row) {
    if (matrix.column_stride == 1) {
      ForEachVector(columns, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
        take(LoadFirst(matrix.At(row, 0) + first, lanes));
      });
    } else {
      for (size_t column = 0; column < columns; ++column) take(Splat(*matrix.At(row, column)));
    }
  }
  return hn::AllTrue(bits, hn::Lt(largest, hn::BitCast(bits, Splat(kModerateElement))));
}

void Gather(std::span<const QueryRow> rows, size_t size, size_t column_stride, float* to,
            size_t to_stride) {
  for (const QueryRow& row : rows) {
    const float* query = row.query;
    if (column_stride == 1) {
      ForEachVector(size, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
        StoreFloats(LoadFirst(query + first, lanes), to + first);
      });
    } else {
      for (size_t i = 0; i < size; ++i) to[i] = query[i * column_stride];
    }
    to += to_stride;
  }
}

// Replaces each score that a row sees by rewrite(scores, row, key, lanes), and joins the new ones
// into the row's `result`. Whole vectors are stored, which reach into the padding after them.
template <typename Reduction, typename Rewrite>
HWY_INLINE void RewriteScores(std::span<QueryRow> rows, ScoreBlock block, float QueryRow::* result,
                              const Rewrite& rewrite) {
  const Floats identity = Splat(Reduction::kIdentity);
  const auto rewrite_row = [&](size_t i) GS_INLINE_LAMBDA {
    Floats total = identity;
    if (i >= rows.size()) return total;
    const QueryRow row = rows[i];
    float* scores = block.scores + i * block.stride + (row.seen.begin - block.keys.begin);
    ForEachVector(row.seen.size(), [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
      const Floats v = rewrite(LoadFloats(scores + first), row, row.seen.begin + first, lanes);
      StoreFloats(v, scores + first);
      total = Reduction::Join(
          total, lanes == kLanes ? v : hn::IfThenElse(hn::FirstN(kFloats, lanes), v, identity));
    });
    return total;
  };
  for (size_t i = 0; i < rows.size(); i += 4) {
    const Floats totals[] = {rewrite_row(i), rewrite_row(i + 1), rewrite_row(i + 2),
                             rewrite_row(i + 3)};
    float joined[4];
    JoinLanesOfFour<Reduction>(totals, joined);
    for (size_t j = 0; j < 4 && i + j < rows.size(); ++j) rows[i + j].*result = joined[j];
  }
}

// Scales, caps and masks the scores, and finds each row's largest.
HWY_INLINE void MaskScores(std::span<QueryRow> rows, const ScoreBlock& block,
                           const ScoreRule& rule) {
  const auto apply = [&](const auto& rewrite) GS_INLINE_LAMBDA {
    RewriteScores<Largest>(rows, block, &QueryRow::largest, rewrite);
  };
  Floats scale = Splat(rule.scale);
  if (rule.softcap > 0) {
    const Floats slope = Splat(rule.scale / rule.softcap);
    apply([&](Floats v, const QueryRow&, size_t, size_t)
              GS_INLINE_LAMBDA { return Tanh(hn::Mul(v, slope)); });
    scale = Splat(rule.softcap);
  }
  if (rows[0].mask != nullptr && rule.mask_stride == 1) {
    apply([&](Floats v, const QueryRow& row, size_t key, size_t lanes)
              GS_INLINE_LAMBDA { return hn::MulAdd(v, scale, LoadFirst(row.mask + key, lanes)); });
    return;
  }
  apply([&](Floats v, const QueryRow& row, size_t, size_t) GS_INLINE_LAMBDA {
    return hn::MulAdd(v, scale, Splat(row.mask != nullptr ? *row.mask : 0));
  });
}

// Each pass covers all the rows, so that no row waits for its own reduction.
HWY_INLINE void WeighSeen(std::span<QueryRow> rows, const ScoreBlock& block,
                          const ScoreRule& rule) {
  MaskScores(rows, block, rule);
  // Scores that are all minus infinity must give zeros: another block may hold better ones.
  for (QueryRow& row : rows)
    row.largest = std::max(row.largest, std::numeric_limits<float>::lowest());
  RewriteScores<Sum>(rows, block, &QueryRow::sum,
                     [](Floats v, const QueryRow& row, size_t, size_t) GS_INLINE_LAMBDA {
                       return FlushedExp(hn::Sub(v, Splat(row.largest)), kLowestWeightPower);
                     });
}

void Weigh(std::span<QueryRow> rows, const ScoreBlock& block, const ScoreRule& rule) {
  WeighSeen(rows, block, rule);
  const Interval keys = block.keys;
  for (size_t i = 0; i < rows.size(); ++i) {
    const Interval seen = rows[i].seen;
    if (seen.size() == keys.size()) continue;
    float* scores = block.scores + i * block.stride;
    std::fill(scores, scores + (seen.begin - keys.begin), 0.0f);
    std::fill(scores + (seen.end - keys.begin), scores + keys.size(), 0.0f);
  }
}

void Attend(std::span<const QueryRow> whole_rows, const Stretch& stretch, const ScoreRule& rule,
            float* partials) {
  std::array<QueryRow, kMaxStretchRows> storage;
  const std::span rows(storage.data(), whole_rows.size());
  Interval any{SIZE_MAX, 0};
  for (size_t i = 0; i < rows.size(); ++i) {
    const Interval seen = whole_rows[i].seen;
    any = {std::min(any.begin, seen.begin), std::max(any.end, seen.end)};
    rows[i] = whole_rows[i];
    rows[i].seen = Clamped(seen, stretch.keys);
  }
  any = Clamped(any, stretch.keys);
  const size_t size = stretch.value_size;

  HWY_ALIGN float scores[kMaxStretchRows * kStretchScores];
  if (any.size() > 0) {
    WithForm(stretch.storage, [&](auto form) GS_INLINE_LAMBDA {
      ScoreStretch<decltype(form)>(rows, stretch, any, scores);
    });
  }
  WeighSeen(rows, {scores, kStretchScores, stretch.keys}, rule);
  WithForm(stretch.storage, [&](auto form) GS_INLINE_LAMBDA {
    BlendStretch<decltype(form)>(rows, stretch, scores, partials);
  });
  for (const QueryRow& row : rows) {
    partials[size] = row.largest;
    partials[size + 1] = row.sum;
    partials += PartialSize(size);
  }
}

// Whichever side has the smaller largest score is brought to the other's.
void Fold(const float* partials, size_t rows, size_t size, float* totals) {
  for (size_t i = 0; i < rows; ++i, partials += PartialSize(size), totals += PartialSize(size)) {
    const bool rises = partials[size] > totals[size];
    const float* whole = rises ? partials : totals;
    const float* shrunk = rises ? totals : partials;
    const Floats factor = FlushedExp(Splat(shrunk[size] - whole[size]), kLowestWeightPower);
    ForEachVector(size, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
      StoreFirst(
          hn::MulAdd(LoadFirst(shrunk + first, lanes), factor, LoadFirst(whole + first, lanes)),
          totals + first, lanes);
    });
    totals[size] = whole[size];
    totals[size + 1] = shrunk[size + 1] * hn::GetLane(factor) + whole[size + 1];
  }
}

void BlendMatrix(const float* weights, size_t count, MatrixView values, size_t size, float* to) {
  const KeyTile tile{.values = reinterpret_cast<const std::byte*>(values.data)};
  Blend<Float32Form, 1>(
      {.value_size = size, .value_stride = values.row_stride * sizeof(float), .tiles = &tile},
      {0, count}, {weights, to});
}

// Such a row is written as zeros, and not multiplied by zero: its results may be NaN.
HWY_INLINE bool IsZeroRow(const QueryRow& row, ZeroRows zero_rows) {
  if (row.sum > 0) [[likely]]
    return false;
  return row.seen.size() == 0 || zero_rows == ZeroRows::kAllNan ||
         (zero_rows == ZeroRows::kFullyMasked && row.sum == 0);
}

void Emit(std::span<const QueryRow> rows, MatrixView results, size_t size, size_t column_stride,
          ZeroRows zero_rows) {
  for (size_t i = 0; i < rows.size(); ++i) {
    const float* result = results.At(i, 0);
    const float factor = 1 / rows[i].sum;
    const bool is_zero = IsZeroRow(rows[i], zero_rows);
    float* output = rows[i].output;
    if (column_stride == 1 && !is_zero) {
      ForEachVector(size, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
        // Adding zero drops the sign of a zero, which folding an unseen stretch could change.
        StoreFirst(hn::MulAdd(LoadFirst(result + first, lanes), Splat(factor), hn::Zero(kFloats)),
                   output + first, lanes);
      });
      continue;
    }
    for (size_t column = 0; column < size; ++column) {
      output[column * column_stride] = is_zero ? 0 : result[column] * factor;
    }
  }
}

void Rotate(const RotaryRule& rule, const float* x, const float* cos, const float* sin, float* y) {
  const size_t pairs = rule.pairs;
  const size_t second = rule.second_angle;
  std::copy(x + 2 * pairs, x + rule.size, y + 2 * pairs);
  if (rule.interleaved) {
    for (size_t i = 0; i < pairs; ++i) {
      y[2 * i] = x[2 * i] * cos[i] - x[2 * i + 1] * sin[i];
      y[2 * i + 1] = x[2 * i + 1] * cos[second + i] + x[2 * i] * sin[second + i];
    }
    return;
  }
  ForEachVector(pairs, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    const auto load = [&](const float* from)
                          GS_INLINE_LAMBDA { return LoadFirst(from + first, lanes); };
    const Floats a = load(x);
    const Floats b = load(x + pairs);
    StoreFirst(hn::NegMulAdd(b, load(sin), hn::Mul(a, load(cos))), y + first, lanes);
    StoreFirst(hn::MulAdd(a, load(sin + second), hn::Mul(b, load(cos + second))), y + pairs + first,
               lanes);
  });
}

constexpr AttentionRoutines kAttentionRoutines = {Narrow, IsModerate, Gather,      Weigh,
                                                  Attend, Fold,       BlendMatrix, Emit,
                                                  Rotate, ReadRow,    WriteRow,    WriteColumn};

}  // namespace
}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gs::cpu {

const AttentionRoutines& AttentionRoutinesFor(InstructionSet set) {
  return *GS_DISPATCH(set, kAttentionRoutines);
}

}  // namespace gs::cpu
#endif
