// The loops of routines.hpp, on each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "attention/routines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <algorithm>
#include <limits>

#include "attention/routines.hpp"
#include "backend/machine.hpp"
#include "simd/dispatch.hpp"
#include "simd/math-inl.h"
#include "tuned/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {
namespace {

static_assert(kLanes <= kScorePadding);

// Below this power of two, a weight is zero. That keeps its products with the values normal too.
constexpr float kLowestWeightPower = -80;
// Floats this low are 1e22 apart, so beside any higher mask such a key's weight is exactly zero.
constexpr float kHidingMask = -1e30f;

constexpr size_t kKeysPerStep = 4;
constexpr size_t kKeysAhead = 8;
constexpr size_t kBlendedVectors = 4;

HWY_INLINE bool HidesVector(const float* mask) {
  return hn::AllTrue(kFloats, hn::Le(LoadFloats(mask), Splat(kHidingMask)));
}

void Narrow(std::span<QueryRow> rows) {
  for (QueryRow& row : rows) {
    const float* mask = row.mask;
    Interval seen = row.seen;
    while (seen.size() >= kLanes && HidesVector(mask + seen.end - kLanes)) seen.end -= kLanes;
    while (seen.size() > 0 && mask[seen.end - 1] <= kHidingMask) --seen.end;
    if (seen.size() == 0) continue;
    while (seen.size() > kLanes && HidesVector(mask + seen.begin)) seen.begin += kLanes;
    row.seen = seen;
  }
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

#if HWY_TARGET == HWY_SCALAR
HWY_INLINE void StoreSums(const Floats (&v)[kKeysPerStep], float* to) {
  for (size_t i = 0; i < kKeysPerStep; ++i) StoreFloats(v[i], to + i);
}
#else
template <typename Tag>
HWY_INLINE void StoreSumOfQuads(Tag tag, hn::Vec<Tag> v, float* to) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    hn::StoreU(v, tag, to);
  } else {
    const hn::Half<Tag> half;
    StoreSumOfQuads(half, hn::Add(hn::LowerHalf(half, v), hn::UpperHalf(half, v)), to);
  }
}

// Stores the sum of each vector's lanes. Together they take a third of the shuffles.
HWY_INLINE void StoreSums(const Floats (&v)[kKeysPerStep], float* to) {
  const auto fold = [](Floats a, Floats b) GS_INLINE_LAMBDA {
    return hn::Add(hn::InterleaveLower(kFloats, a, b), hn::InterleaveUpper(kFloats, a, b));
  };
  StoreSumOfQuads(kFloats, fold(fold(v[0], v[2]), fold(v[1], v[3])), to);
}
#endif

HWY_INLINE void FetchRow(const float* row, size_t size) {
  for (size_t i = 0; i < size; i += kCacheLineBytes / sizeof(float)) {
    __builtin_prefetch(row + i, /*rw=*/0, /*locality=*/2);
  }
}

void Score(std::span<const QueryRow> rows, MatrixView keys, size_t key_size, MatrixView values,
           size_t value_size, const ScoreBlock& shared_block) {
  const ScoreBlock block = shared_block;  // A vector store could change anything in memory.
  for (size_t step = block.keys.begin; step < block.keys.end; step += kKeysPerStep) {
    const float* key[kKeysPerStep];
    for (size_t i = 0; i < kKeysPerStep; ++i) {
      const size_t index = std::min(step + i, block.keys.end - 1);
      key[i] = keys.At(index, 0);
      FetchRow(keys.At(index + kKeysAhead, 0), key_size);
      FetchRow(values.At(index, 0), value_size);
    }
    float* scores = block.scores + (step - block.keys.begin);
    for (const QueryRow& row : rows) {
      const Floats zero = hn::Zero(kFloats);
      Floats sums[kKeysPerStep] = {zero, zero, zero, zero};
      ForEachVector(key_size, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
        const Floats query = LoadFirst(row.query + first, lanes);
#pragma GCC unroll 4
        for (size_t i = 0; i < kKeysPerStep; ++i) {
          sums[i] = hn::MulAdd(query, LoadFirst(key[i] + first, lanes), sums[i]);
        }
      });
      StoreSums(sums, scores);
      scores += block.stride;
    }
  }
}

// These three work on whole vectors, and so on the padding after the scores.
HWY_INLINE void CapScores(float* scores, size_t count, const ScoreRule& rule) {
  const Floats slope = Splat(rule.scale / rule.softcap);
  for (size_t i = 0; i < count; i += kLanes) {
    StoreFloats(hn::Mul(Tanh(hn::Mul(LoadFloats(scores + i), slope)), Splat(rule.softcap)),
                scores + i);
  }
}

// Applies the scale and the mask, and returns the largest score.
HWY_INLINE float MaskScores(float* scores, size_t count, float scale, const float* mask,
                            size_t mask_stride) {
  const auto apply = [&](const auto& load_mask) GS_INLINE_LAMBDA {
    return hn::GetLane(Reduce<Largest>(count, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
      const Floats masked =
          hn::MulAdd(LoadFloats(scores + first), Splat(scale), load_mask(first, lanes));
      StoreFloats(masked, scores + first);
      return masked;
    }));
  };
  if (mask != nullptr && mask_stride == 1) {
    return apply([&](size_t first, size_t lanes)
                     GS_INLINE_LAMBDA { return LoadFirst(mask + first, lanes); });
  }
  const Floats uniform = Splat(mask != nullptr && count > 0 ? *mask : 0);
  return apply([&](size_t, size_t) GS_INLINE_LAMBDA { return uniform; });
}

HWY_INLINE void ClearScores(float* scores, size_t count) {
  for (size_t i = 0; i < count; i += kLanes) StoreFloats(hn::Zero(kFloats), scores + i);
}

// Each pass covers all the rows, so that no row waits for its own reduction.
void Weigh(std::span<QueryRow> rows, const ScoreBlock& shared_block, const ScoreRule& shared_rule) {
  const ScoreBlock block = shared_block;
  const ScoreRule rule = shared_rule;
  const auto seen_in_block = [&](const QueryRow& row) {
    return Interval{std::clamp(row.seen.begin, block.keys.begin, block.keys.end),
                    std::clamp(row.seen.end, block.keys.begin, block.keys.end)};
  };
  for (size_t i = 0; i < rows.size(); ++i) {
    const Interval seen = seen_in_block(rows[i]);
    float* scores = block.scores + i * block.stride + (seen.begin - block.keys.begin);
    const float* mask = rows[i].mask;
    if (mask != nullptr) mask += seen.begin * rule.mask_stride;
    if (rule.softcap > 0) CapScores(scores, seen.size(), rule);
    const float largest =
        MaskScores(scores, seen.size(), rule.softcap > 0 ? 1 : rule.scale, mask, rule.mask_stride);
    // Scores that are all minus infinity must give zeros: another block may hold better ones.
    rows[i].largest = std::max(largest, std::numeric_limits<float>::lowest());
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    const Interval seen = seen_in_block(rows[i]);
    float* row = block.scores + i * block.stride;
    float* scores = row + (seen.begin - block.keys.begin);
    const Floats largest = Splat(rows[i].largest);
    rows[i].sum = hn::GetLane(Reduce<Sum>(seen.size(), [&](size_t first, size_t) GS_INLINE_LAMBDA {
      return StoreExponentials(scores + first, scores + first, kLanes, largest, kLowestWeightPower);
    }));
    std::fill(row, scores, 0.0f);
    ClearScores(scores + seen.size(), block.keys.end - seen.end);
  }
}

// Each of the vectors has this many lanes.
template <size_t kVectors>
HWY_INLINE void BlendColumns(const float* weights, size_t count, MatrixView values, size_t lanes,
                             float* to) {
  Floats sums[kVectors];
  for (Floats& sum : sums) sum = hn::Zero(kFloats);
  for (size_t row = 0; row < count; ++row) {
    const Floats weight = Splat(weights[row]);
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v) {
      sums[v] = hn::MulAdd(weight, LoadFirst(values.At(row, 0) + v * kLanes, lanes), sums[v]);
    }
  }
  for (size_t v = 0; v < kVectors; ++v) StoreFirst(sums[v], to + v * kLanes, lanes);
}

void Blend(const float* weights, size_t count, MatrixView values, size_t size, float* to) {
  size_t done = 0;
  for (; done + kBlendedVectors * kLanes <= size; done += kBlendedVectors * kLanes) {
    BlendColumns<kBlendedVectors>(weights, count, values.From(0, done), kLanes, to + done);
  }
  ForEachVector(size - done, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
    BlendColumns<1>(weights, count, values.From(0, done + first), lanes, to + done + first);
  });
}

void Emit(std::span<const QueryRow> rows, MatrixView results, size_t size, size_t column_stride) {
  for (size_t i = 0; i < rows.size(); ++i) {
    const float* result = results.At(i, 0);
    const float factor = rows[i].factor;
    float* output = rows[i].output;
    if (column_stride == 1 && factor != 0) {
      ForEachVector(size, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
        StoreFirst(hn::Mul(LoadFirst(result + first, lanes), Splat(factor)), output + first, lanes);
      });
      continue;
    }
    for (size_t column = 0; column < size; ++column) {
      output[column * column_stride] = factor != 0 ? result[column] * factor : 0;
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

constexpr AttentionRoutines kAttentionRoutines = {Narrow, Gather, Score, Weigh,
                                                  Blend,  Emit,   Rotate};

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
