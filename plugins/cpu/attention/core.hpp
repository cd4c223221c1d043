// The attention that every operator of that name shares. The query heads that share a key and value
// head are worked on together, and no more scores exist at a time than a thread's cache holds.
//
// Few queries, as in a decoder's step, stream the keys and values once, where they lie, in the
// stretches that paged attention takes too. More of them pack those for the matrix product first.
// The number of threads never changes a result.
//
// Keys that a mask hides are skipped. That changes nothing while the operands are moderate, which
// is checked where it matters; if they are not, a row is worked out again as plain.hpp defines it.
#pragma once

#include <limits>

#include "attention/heads.hpp"
#include "attention/routines.hpp"
#include "products/gemm.hpp"

namespace gs::cpu {

inline constexpr float kNoWeight = -std::numeric_limits<float>::infinity();

struct AttentionSizes {
  size_t batches;
  size_t heads;
  size_t kv_heads;  // A divisor of heads.
  size_t queries;
  size_t keys;  // Of the longest sequence, with its past.
  size_t key_size;
  size_t value_size;
  Storage storage = Storage::kFloat32;  // Of the keys and values.

  size_t group() const { return heads / kv_heads; }
  size_t rows() const { return group() * queries; }  // Those that share a kv head.
};

// One member of the batch.
struct Sequence {
  size_t past;  // How many keys come before the first query's own.
  size_t keys;  // Later ones are not read.
};

struct AttentionRule {
  float scale = 0;  // Zero stands for 1 / sqrt(key size).
  float softcap = 0;
  bool causal = false;
  size_t window = SIZE_MAX;  // How many keys a causal query sees, with its own.
  bool has_sink = false;     // Each softmax has one more score, which belongs to no value.
  ZeroRows zero_rows = ZeroRows::kNone;

  // The keys that a query may see, whatever the mask. The others never affect it.
  Interval Reach(const Sequence& sequence, size_t query) const {
    if (!causal) return {0, sequence.keys};
    const size_t end = std::min(sequence.past + query + 1, sequence.keys);
    return {end - std::min(end, window), end};
  }
};

struct AttentionOperands {
  ConstHeads q;
  StoredHeads k;  // A row is a key.
  StoredHeads v;
  ConstHeads mask;  // Optional. It is added to the scores.
  // Optional. Where it is false the mask hides the key, and is the score, whatever the product.
  Heads<const uint8_t> visible;
  Heads<float> output;
  const float* sinks = nullptr;  // One score for each head. Without them it is zero.
  Sequence common{};
  const Sequence* sequences = nullptr;  // If they differ.

  const Sequence& sequence(size_t batch) const {
    return sequences != nullptr ? sequences[batch] : common;
  }
};

// Writes the rows' outputs from their weighted values, once each has its largest score and its sum.
void FinishRows(const AttentionRoutines& routines, const AttentionRule& rule, const float* sinks,
                std::span<QueryRow> rows, MatrixView results, size_t size,
                size_t output_column_stride = 1);

// Partial results over no keys, into which those of the stretches are folded.
void ClearTotals(size_t rows, size_t value_size, float* totals);

// Sets each row's largest score and sum, and returns the weighted values.
MatrixView TakeTotals(const float* totals, size_t value_size, std::span<QueryRow> rows);

// Plain data, and quick to make.
class AttentionPlan {
 public:
  // `contiguous` promises that q, k and v will have a column stride of 1.
  AttentionPlan(const Device& device, const AttentionSizes& sizes, const AttentionRule& rule,
                bool contiguous, WorkspaceLayout& workspace);

  const AttentionSizes& sizes() const { return sizes_; }

  void Run(Device& device, const AttentionOperands& operands, float* workspace) const;

 private:
  // One key and value head of one sequence.
  struct Group {
    size_t batch;
    size_t head;
  };

  // Where a thread's arrays lie in its part of the workspace. Rows are padded to whole vectors.
  struct Scratch {
    size_t keys, values, widened, queries, scores, results;
    size_t query_stride, score_stride, result_stride;
    size_t count;
  };

  void LayOutScratch();
  Group GroupAt(size_t index) const { return {index / sizes_.kv_heads, index % sizes_.kv_heads}; }

  // Fills in the rows from `first` on, and returns the keys that any of them sees.
  Interval FindRows(const AttentionOperands& operands, Group group, size_t first,
                    std::span<QueryRow> rows) const;
  ScoreRule ScoreRuleFor(const AttentionOperands& operands) const;
  void Finish(const AttentionOperands& operands, std::span<QueryRow> rows,
              MatrixView results) const;

  bool AreModerate(const AttentionOperands& operands, Group group, Interval keys) const;
  bool AreModerate(const StoredHeads& heads, Group group, Interval keys, size_t size) const;
  bool HasModerateQuery(const AttentionOperands& operands, const QueryRow& row) const;
  void AttendPlainly(const AttentionOperands& operands, Group group, size_t row) const;

  void AttendPacked(const AttentionOperands& operands, Group group, size_t part,
                    float* memory) const;
  MatrixView InFloat32(const StoredHeads& heads, Group group, size_t rows, size_t size,
                       float* memory) const;
  MatrixView QueriesOf(const ConstHeads& q, std::span<const QueryRow> rows, float* memory) const;
  void MultiplyByKeys(MatrixView queries, size_t rows, size_t key_count, Interval seen,
                      float* memory) const;
  void MultiplyByValues(size_t rows, size_t key_count, Interval seen, float* memory) const;

  void AttendToStretch(const AttentionOperands& operands, Group group, size_t index,
                       float* partials) const;
  bool SkipsOnlyModerate(const AttentionOperands& operands, Group group,
                         std::span<const QueryRow> rows, Interval stretch) const;
  Interval ReachOfAll(const AttentionOperands& operands, Group group) const;
  void JoinStretches(const AttentionOperands& operands, Group group, float* partials) const;
  size_t partial_size() const { return PartialSize(sizes_.value_size); }

  InstructionSet set_;
  const GemmRoutines* gemm_;
  const AttentionRoutines* routines_;
  AttentionSizes sizes_;
  AttentionRule rule_;
  bool streams_ = false;
  bool parallel_ = false;
  size_t block_rows_ = 0;
  size_t parts_ = 0;  // For each group: stretches of its keys, or else shares of its rows.
  Scratch scratch_{};
  size_t scratch_offset_ = 0;
  size_t partials_offset_ = 0;
};

}  // namespace gs::cpu
