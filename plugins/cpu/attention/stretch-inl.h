// The two products of a stretch, on keys and values that are read where they lie.
#if defined(GEARSHIFT_CPU_STRETCH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef GEARSHIFT_CPU_STRETCH_INL_H
#undef GEARSHIFT_CPU_STRETCH_INL_H
#else
#define GEARSHIFT_CPU_STRETCH_INL_H
#endif

#include "attention/lanes-inl.h"
#include "attention/routines.hpp"
#include "attention/storage-inl.h"
#include "products/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace gs::cpu::HWY_NAMESPACE {

// A row of scores starts with the stretch's first key.
inline constexpr size_t kStretchScores = kStretchKeys + kScorePadding;

// A band of rows shares each vector that is loaded and widened.
inline constexpr size_t kBandRows = kLanes == 1 ? 1 : 6;

// It takes eight sums to keep two multipliers busy.
constexpr size_t VectorsOfBand(size_t rows) {
  if (rows == 1) return 8;
  return rows == 2 || kRegisters == 32 ? 4 : 2;
}

// Calls visit(the count as a constant, the first row) for each band.
template <size_t kRows = kBandRows, typename Visit>
HWY_INLINE void ForEachBand(Interval rows, const Visit& visit) {
  for (; rows.size() >= kRows; rows.begin += kRows) {
    visit(std::integral_constant<size_t, kRows>(), rows.begin);
  }
  if constexpr (kRows > 1) ForEachBand<kRows - 1>(rows, visit);
}

HWY_INLINE void Fetch(const std::byte* place) {
  __builtin_prefetch(place, /*rw=*/0, /*locality=*/2);
}

// A caller's buffer need not be aligned to cache lines, so the row's end may have one of its own.
HWY_INLINE void FetchRow(const std::byte* row, size_t bytes) {
  for (size_t i = 0; i < bytes + kCacheLineBytes - 1; i += kCacheLineBytes) {
    Fetch(row + std::min(i, bytes - 1));
  }
}

// Scores keys that are rows, and meanwhile fetches their values.
template <typename Form>
void ScoreRows(std::span<const QueryRow> rows, const Stretch& stretch, Interval keys,
               float* all_scores) {
  constexpr size_t kKeysPerStep = 4;
  constexpr size_t kKeysAhead = 8;
  // Copies, since a vector store could change anything in memory.
  const KeyTile first_tile = stretch.tiles[0];
  const size_t size = stretch.key_size;
  const size_t key_stride = stretch.key_stride;
  const size_t value_stride = stretch.value_stride;
  const size_t value_bytes = StoredBytes(Form::kStorage, stretch.value_size);
  for (size_t step = keys.begin; step < keys.end; step += kKeysPerStep) {
    const std::byte* key[kKeysPerStep];
    for (size_t i = 0; i < kKeysPerStep; ++i) {
      const size_t index = std::min(step + i, keys.end - 1);
      key[i] = first_tile.keys + index * key_stride;
      FetchRow(key[i] + kKeysAhead * key_stride, StoredBytes(Form::kStorage, size));
      FetchRow(first_tile.values + index * value_stride, value_bytes);
    }
    float* scores = all_scores + step;
    for (const QueryRow& row : rows) {
      const Floats zero = hn::Zero(kFloats);
      Floats sums[kKeysPerStep] = {zero, zero, zero, zero};
      ForEachVector(size, [&](size_t first, size_t lanes) GS_INLINE_LAMBDA {
        const Floats query = LoadFirst(row.query + first, lanes);
#pragma GCC unroll 4
        for (size_t i = 0; i < kKeysPerStep; ++i) {
          sums[i] = hn::MulAdd(query, Form::Row(key[i], first, lanes), sums[i]);
        }
      });
      JoinLanesOfFour<Sum>(sums, scores);
      scores += kStretchScores;
    }
  }
}

// One step of either product: sums[row][v] += factor(row) * load(v).
template <size_t kRows, size_t kVectors, typename Factor, typename Load>
HWY_INLINE void AddOuterProduct(Floats (&sums)[kRows][kVectors], const Factor& factor,
                                const Load& load) {
  // The registers have room for only the fewer of the two.
  if constexpr (kRows < kVectors) {
    Floats factors[kRows];
#pragma GCC unroll 8
    for (size_t row = 0; row < kRows; ++row) factors[row] = Splat(factor(row));
#pragma GCC unroll 16
    for (size_t v = 0; v < kVectors; ++v) {
      const Floats loaded = load(v);
#pragma GCC unroll 8
      for (size_t row = 0; row < kRows; ++row) {
        sums[row][v] = hn::MulAdd(factors[row], loaded, sums[row][v]);
      }
    }
  } else {
    Floats loaded[kVectors];
#pragma GCC unroll 16
    for (size_t v = 0; v < kVectors; ++v) loaded[v] = load(v);
#pragma GCC unroll 8
    for (size_t row = 0; row < kRows; ++row) {
      const Floats element = Splat(factor(row));
#pragma GCC unroll 16
      for (size_t v = 0; v < kVectors; ++v) {
        sums[row][v] = hn::MulAdd(element, loaded[v], sums[row][v]);
      }
    }
  }
}

// Calls visit(sum, row, v).
template <size_t kRows, size_t kVectors, typename Visit>
HWY_INLINE void ForEachOfBand(Floats (&sums)[kRows][kVectors], const Visit& visit) {
#pragma GCC unroll 8
  for (size_t row = 0; row < kRows; ++row) {
#pragma GCC unroll 16
    for (size_t v = 0; v < kVectors; ++v) visit(sums[row][v], row, v);
  }
}

// Scores whole tiles of columns, kTiles at a time, and meanwhile may fetch their values.
template <typename Form, size_t kRows, size_t kTiles>
HWY_NOINLINE void ScoreColumns(const QueryRow* rows, const Stretch& stretch, Interval tiles,
                               bool fetches, float* scores) {
  const size_t size = stretch.key_size;
  const size_t fetch_step = DivideUp(kTileKeys * stretch.value_stride, size);
  const float* queries[kRows];
  for (size_t row = 0; row < kRows; ++row) queries[row] = rows[row].query;
  for (; tiles.size() >= kTiles; tiles.begin += kTiles) {
    const KeyTile* tile = &stretch.tiles[tiles.begin];
    Floats sums[kRows][kTiles * kTileKeys / kLanes];
    ForEachOfBand(sums,
                  [](Floats& sum, size_t, size_t) GS_INLINE_LAMBDA { sum = hn::Zero(kFloats); });
    for (size_t element = 0; element < size; ++element) {
      if (fetches) {
#pragma GCC unroll 8
        for (size_t i = 0; i < kTiles; ++i) Fetch(tile[i].values + element * fetch_step);
      }
      AddOuterProduct(
          sums, [&](size_t row) GS_INLINE_LAMBDA { return queries[row][element]; },
          [&](size_t v) GS_INLINE_LAMBDA {
            return Form::Column(tile[v * kLanes / kTileKeys].keys, element, v * kLanes % kTileKeys);
          });
    }
    float* to = scores + tiles.begin * kTileKeys;
    ForEachOfBand(sums, [to](Floats sum, size_t row, size_t v) GS_INLINE_LAMBDA {
      StoreFloats(sum, to + row * kStretchScores + v * kLanes);
    });
  }
  if constexpr (kTiles > 1) {
    if (tiles.size() == 0) return;
    ScoreColumns<Form, kRows, kTiles / 2>(rows, stretch, tiles, fetches, scores);
  }
}

// What a band of rows adds its weighted values to.
struct BlendTarget {
  const float* weights;  // Rows of scores.
  float* partials;
  bool resumes;  // Otherwise the sums start from zero.
  bool fetches;
};

// Adds the weighted values of some keys, in their order, to kVectors vectors from `column` on. For
// each line of values that it reads, it may fetch one of the later keys.
template <typename Form, size_t kRows, size_t kVectors>
HWY_NOINLINE void BlendColumns(const Stretch& stretch, Interval keys, const BlendTarget& shared,
                               size_t column) {
  constexpr size_t kBytes = StoredBytes(Form::kStorage, kVectors * kLanes);
  const BlendTarget target = shared;
  const size_t size = stretch.value_size;
  const size_t lanes = kVectors == 1 ? std::min(kLanes, size - column) : kLanes;
  const size_t value_stride = stretch.value_stride;
  const size_t key_stride = stretch.key_stride;
  const auto place = [&](size_t row, size_t v) GS_INLINE_LAMBDA {
    return target.partials + row * PartialSize(size) + column + v * kLanes;
  };
  Floats sums[kRows][kVectors];
  ForEachOfBand(sums, [&](Floats& sum, size_t row, size_t v) GS_INLINE_LAMBDA {
    sum = target.resumes ? LoadFirst(place(row, v), lanes) : hn::Zero(kFloats);
  });
  const auto add = [&](size_t key, const std::byte* value) GS_INLINE_LAMBDA {
    AddOuterProduct(
        sums,
        [&](size_t row) GS_INLINE_LAMBDA { return target.weights[row * kStretchScores + key]; },
        [&](size_t v) GS_INLINE_LAMBDA { return Form::Row(value, column + v * kLanes, lanes); });
  };
  for (size_t key = keys.begin; key < keys.end;) {
    const size_t first = stretch.keys_are_columns ? key - key % kTileKeys : 0;
    const size_t end = stretch.keys_are_columns ? std::min(keys.end, first + kTileKeys) : keys.end;
    const KeyTile tile = stretch.tiles[first / kTileKeys];
    const std::byte* value = tile.values + (key - first) * value_stride;
    if (!target.fetches || tile.later_keys == nullptr) {
      for (; key < end; ++key, value += value_stride) add(key, value);
      continue;
    }
    const std::byte* later = tile.later_keys + StoredBytes(Form::kStorage, column);
    for (; key < end; ++key, value += value_stride, later += key_stride) {
      for (size_t i = 0; i < kBytes; i += kCacheLineBytes) Fetch(later + i);
      add(key, value);
    }
  }
  KeepInOrder();
  ForEachOfBand(sums, [&](Floats sum, size_t row, size_t v)
                          GS_INLINE_LAMBDA { StoreFirst(sum, place(row, v), lanes); });
}

template <typename Form, size_t kRows, size_t kVectors = VectorsOfBand(kRows)>
HWY_INLINE void Blend(const Stretch& stretch, Interval keys, const BlendTarget& target,
                      size_t column = 0) {
  constexpr size_t kLeast = kVectors == 1 ? 1 : kVectors * kLanes;
  for (; column + kLeast <= stretch.value_size; column += kVectors * kLanes) {
    BlendColumns<Form, kRows, kVectors>(stretch, keys, target, column);
  }
  if constexpr (kVectors > 1) Blend<Form, kRows, kVectors / 2>(stretch, keys, target, column);
}

// Here, keys count from the stretch's first.
HWY_INLINE Interval SeenIn(const Stretch& stretch, const QueryRow& row) {
  return {row.seen.begin - stretch.keys.begin, row.seen.end - stretch.keys.begin};
}

// Takes each row by itself through those of its keys that lie within the bounds.
template <typename Form>
HWY_NOINLINE void BlendAlone(std::span<const QueryRow> rows, const Stretch& stretch,
                             Interval bounds, BlendTarget target) {
  for (const QueryRow& row : rows) {
    Blend<Form, 1>(stretch, Clamped(SeenIn(stretch, row), bounds), target);
    target.weights += kStretchScores;
    target.partials += PartialSize(stretch.value_size);
  }
}

// A row reads no value that it does not see, since even a weight of zero would pass on a NaN. So
// the band takes together only the keys that all of its rows see.
template <typename Form, size_t kRows>
HWY_INLINE void BlendBand(std::span<const QueryRow, kRows> rows, const Stretch& stretch,
                          const float* weights, float* partials, bool fetches) {
  Interval shared = SeenIn(stretch, rows[0]);
  Interval any = shared;
  for (size_t row = 1; row < kRows; ++row) {
    const Interval seen = SeenIn(stretch, rows[row]);
    shared = Clamped(seen, shared);
    any = {std::min(any.begin, seen.begin), std::max(any.end, seen.end)};
  }
  const bool has_earlier = any.begin < shared.begin;
  if (has_earlier) BlendAlone<Form>(rows, stretch, {0, shared.begin}, {weights, partials});
  Blend<Form, kRows>(stretch, shared, {weights, partials, has_earlier, fetches});
  if (any.end == shared.end) return;
  BlendAlone<Form>(rows, stretch, {shared.end, kStretchKeys}, {weights, partials, true});
}

// `seen` holds the keys of all the rows.
template <typename Form>
void ScoreStretch(std::span<const QueryRow> rows, const Stretch& stretch, Interval seen,
                  float* scores) {
  const Interval keys{seen.begin - stretch.keys.begin, seen.end - stretch.keys.begin};
  if constexpr (Form::kStorage != Storage::kBlocks) {
    if (!stretch.keys_are_columns) return ScoreRows<Form>(rows, stretch, keys, scores);
  }
  const Interval tiles{keys.begin / kTileKeys, DivideUp(keys.end, kTileKeys)};
  ForEachBand({0, rows.size()}, [&](auto count, size_t first) GS_INLINE_LAMBDA {
    constexpr size_t kRows = decltype(count)::value;
    constexpr size_t kTiles = DivideUp(VectorsOfBand(kRows) * kLanes, kTileKeys);
    ScoreColumns<Form, kRows, kTiles>(&rows[first], stretch, tiles,
                                      first == 0 && !stretch.is_cached,
                                      scores + first * kStretchScores);
  });
}

template <typename Form>
void BlendStretch(std::span<const QueryRow> rows, const Stretch& stretch, const float* weights,
                  float* partials) {
  ForEachBand({0, rows.size()}, [&](auto count, size_t first) GS_INLINE_LAMBDA {
    constexpr size_t kRows = decltype(count)::value;
    BlendBand<Form, kRows>(
        rows.subspan(first).template first<kRows>(), stretch, weights + first * kStretchScores,
        partials + first * PartialSize(stretch.value_size), first == 0 && !stretch.is_cached);
  });
}

}  // namespace gs::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
