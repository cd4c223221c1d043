// The vector loops of attention and of rotary embedding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "attention/stretch.hpp"
#include "interval.hpp"
#include "products/matrix.hpp"
#include "simd/instruction_set.hpp"

namespace gs::cpu {

// Rows of scores need this much room after their last key.
inline constexpr size_t kScorePadding = 16;

// Queries and keys of moderate elements give moderate scores, which a hiding mask swamps entirely.
inline constexpr float kModerateElement = 1e8f;
inline constexpr float kModerateScore = 1e20f;

// One query of one head, on its way through a block.
struct QueryRow {
  const float* query;
  const float* mask;  // Optional.
  float* output;
  size_t head;
  Interval seen;  // All other keys get no weight.
  float largest;  // A key's weight is e^(score - largest), and these add up to sum.
  float sum;
};

// Rows whose first score is that of keys.begin. No row sees a key beyond these.
struct ScoreBlock {
  float* scores;
  size_t stride;
  Interval keys;
};

// Which rows of the output are zero, where a softmax would make them NaN.
enum class ZeroRows : uint8_t { kNone, kFullyMasked, kAllNan };

struct ScoreRule {
  float scale;
  float softcap;       // Zero for none.
  size_t mask_stride;  // 1, or 0 if one element serves all keys.
};

// Turns a head's first `pairs` pairs of elements, and copies the rest.
struct RotaryRule {
  size_t size;
  size_t pairs;
  bool interleaved;     // A pair is two neighbours, and not one element from each half.
  size_t second_angle;  // How far the cos and sin of a pair's second element lie from its first's.
};

struct AttentionRoutines {
  // Drops from both ends of each `seen` the keys that a mask hides, unless it hides them all.
  // Returns the keys that any row sees.
  Interval (*narrow)(std::span<QueryRow> rows, bool has_mask_for_each_key);
  // NaN and infinity are not.
  bool (*is_moderate)(MatrixView matrix, size_t rows, size_t columns);
  void (*gather)(std::span<const QueryRow> rows, size_t size, size_t column_stride, float* to,
                 size_t to_stride);
  // Turns scores into weights, and sets each row's largest and sum.
  void (*weigh)(std::span<QueryRow> rows, const ScoreBlock& block, const ScoreRule& rule);
  // Gives each of at most kMaxStretchRows rows its partial result over the keys that it sees in the
  // stretch. Queries have a column stride of 1.
  void (*attend)(std::span<const QueryRow> rows, const Stretch& stretch, const ScoreRule& rule,
                 float* partials);
  // Adds the partial results of some rows to those of the stretches before.
  void (*fold)(const float* partials, size_t rows, size_t value_size, float* totals);
  // The weighted sum of `count` rows that are read in place.
  void (*blend)(const float* weights, size_t count, MatrixView values, size_t size, float* to);
  // Writes each row's output: its weighted values over its sum.
  void (*emit)(std::span<const QueryRow> rows, MatrixView results, size_t size,
               size_t column_stride, ZeroRows zero_rows);
  void (*rotate)(const RotaryRule& rule, const float* x, const float* cos, const float* sin,
                 float* y);

  // Between floats and a key or a value as it is stored.
  void (*read_row)(Storage storage, const std::byte* row, size_t size, float* to);
  void (*write_row)(Storage storage, const float* from, size_t size, std::byte* row);
  void (*write_column)(Storage storage, const float* from, size_t size, std::byte* tile,
                       size_t key);
};

const AttentionRoutines& AttentionRoutinesFor(InstructionSet set);

}  // namespace gs::cpu
