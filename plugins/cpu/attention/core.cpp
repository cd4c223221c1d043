// Cuts attention into tasks, and takes each through both products and the softmax between them.
#include "attention/core.hpp"

#include <limits>
#include <optional>

#include "attention/plain.hpp"

namespace gs::cpu {
namespace {

// With more rows, or fewer keys for each, packing pays.
constexpr size_t kMaxStreamedRows = 8;
constexpr size_t kKeysPerStreamedRow = 4;
constexpr size_t kStretchKeys = 128;  // Their values stay in the first level, for every row.
constexpr size_t kTilesPerBlock = 4;  // Each panel that is fetched serves this many tiles.
constexpr size_t kMaxBlockRows = 32;
constexpr size_t kPartsPerThread = 4;

Interval Clamped(Interval interval, Interval bounds) {
  return {std::clamp(interval.begin, bounds.begin, bounds.end),
          std::clamp(interval.end, bounds.begin, bounds.end)};
}

// A usual row has a key with weight, and no score so large that it could undo a mask.
bool IsUsual(const QueryRow& row) { return row.sum > 0 && std::abs(row.largest) < kModerateScore; }

}  // namespace

AttentionPlan::AttentionPlan(const Device& device, const AttentionSizes& sizes,
                             const AttentionRule& rule, bool contiguous, WorkspaceLayout& workspace)
    : set_(device.instruction_set()),
      gemm_(&GemmRoutinesFor(set_)),
      routines_(&AttentionRoutinesFor(set_)),
      sizes_(sizes),
      rule_(rule) {
  if (sizes.batches * sizes.heads * sizes.queries * sizes.value_size == 0) return;
  const size_t groups = sizes.batches * sizes.kv_heads;
  const size_t threads = device.thread_count;
  streams_ =
      contiguous && sizes.rows() <= std::min(kMaxStreamedRows, sizes.keys / kKeysPerStreamedRow);
  parallel_ = threads > 1 &&
              IsWorthSharing({sizes.rows(), sizes.key_size + sizes.value_size, sizes.keys}, groups);
  if (streams_) {
    block_rows_ = sizes.rows();
    parts_ = std::max<size_t>(DivideUp(sizes.keys, kStretchKeys), 1);
    partials_offset_ = workspace.Add(groups * parts_ * block_rows_ * partial_size());
  } else {
    block_rows_ = std::min({sizes.rows(), kTilesPerBlock * gemm_->tile_rows, kMaxBlockRows});
    // Each part packs the keys and values anew, so there are no more than the threads need.
    parts_ = parallel_ ? std::min(DivideUp(kPartsPerThread * threads, groups),
                                  DivideUp(sizes.rows(), block_rows_))
                       : 1;
  }
  LayOutScratch();
  scratch_offset_ = workspace.Add(scratch_.count * (parallel_ ? threads : 1));
}

void AttentionPlan::LayOutScratch() {
  const size_t keys = streams_ ? std::max(kStretchKeys, parts_) : sizes_.keys;
  scratch_.query_stride = RoundUp(sizes_.key_size, gemm_->lanes);
  scratch_.score_stride = RoundUp(keys, gemm_->lanes) + kScorePadding;
  scratch_.result_stride = RoundUp(sizes_.value_size, gemm_->lanes);
  WorkspaceLayout layout;
  if (!streams_) {
    scratch_.keys = layout.Add(PanelLayout(set_, sizes_.key_size, keys).element_count());
    scratch_.values = layout.Add(PanelLayout(set_, keys, sizes_.value_size).element_count());
    scratch_.queries = layout.Add(block_rows_ * scratch_.query_stride);
  }
  scratch_.scores = layout.Add(block_rows_ * scratch_.score_stride);
  scratch_.results = layout.Add(block_rows_ * scratch_.result_stride);
  scratch_.count = layout.count();
}

void AttentionPlan::Run(Device& device, const AttentionOperands& operands, float* workspace) const {
  if (parts_ == 0) return;
  const size_t groups = sizes_.batches * sizes_.kv_heads;
  const auto memory_of = [&](size_t thread) {
    return workspace + scratch_offset_ + thread * scratch_.count;
  };
  if (!streams_) {
    device.ParallelForIf(parallel_, groups * parts_, [&](size_t task, size_t thread) {
      AttendPacked(operands, GroupAt(task / parts_), task % parts_, memory_of(thread));
    });
    return;
  }
  const auto partials_of = [&](size_t group, size_t stretch) {
    return workspace + partials_offset_ + (group * parts_ + stretch) * block_rows_ * partial_size();
  };
  // Heads take turns within a stretch, since a cache that is stored length-first interleaves them.
  device.ParallelForIf(parallel_, groups * parts_, [&](size_t task, size_t thread) {
    AttendToStretch(operands, GroupAt(task % groups), task / groups, memory_of(thread),
                    partials_of(task % groups, task / groups));
  });
  for (size_t group = 0; group < groups; ++group) {
    JoinStretches(operands, GroupAt(group), memory_of(0), partials_of(group, 0));
  }
}

// Rows go by query first, so that those of a block see nearly the same keys.
Interval AttentionPlan::FindRows(const AttentionOperands& operands, Group group, size_t first,
                                 std::span<QueryRow> rows) const {
  // Copies, since the compiler must assume that writing a row changes them.
  const AttentionRule rule = rule_;
  const Sequence sequence = operands.sequence(group.batch);
  const size_t query_stride = operands.q.row_stride;
  const size_t mask_stride = operands.mask.row_stride;
  const size_t output_stride = operands.output.row_stride;
  const size_t members = sizes_.group();
  for (size_t start = 0; start < std::min(members, rows.size()); ++start) {
    const size_t head = group.head * members + (first + start) % members;
    size_t query = (first + start) / members;
    const float* q = operands.q.Row(group.batch, head, query);
    const float* mask = operands.mask.Row(group.batch, head, query);
    float* output = operands.output.Row(group.batch, head, query);
    for (size_t i = start, step = 0; i < rows.size(); i += members, ++step) {
      rows[i].query = q + step * query_stride;
      rows[i].mask = mask + step * mask_stride;
      rows[i].output = output + step * output_stride;
      rows[i].head = head;
      rows[i].seen = rule.Reach(sequence, query++);
    }
  }
  const ConstHeads& mask = operands.mask;
  return routines_->narrow(rows, mask.data != nullptr && mask.column_stride == 1);
}

ScoreRule AttentionPlan::ScoreRuleFor(const AttentionOperands& operands) const {
  return {ScoreScale(rule_.scale, sizes_.key_size), rule_.softcap, operands.mask.column_stride};
}

// Dividing by the sum is cheaper here than before the product with the values.
void AttentionPlan::Finish(const AttentionOperands& operands, std::span<QueryRow> rows,
                           const float* results) const {
  if (rule_.has_sink) {
    for (QueryRow& row : rows) {
      row.sum += std::exp((operands.sinks != nullptr ? operands.sinks[row.head] : 0) - row.largest);
    }
  }
  routines_->emit(rows, {results, scratch_.result_stride}, sizes_.value_size,
                  operands.output.column_stride, rule_.zero_rows);
}

bool AttentionPlan::AreModerate(const AttentionOperands& operands, Group group,
                                Interval keys) const {
  const auto holds = [&](const ConstHeads& heads, size_t size) {
    return routines_->is_moderate(heads.Matrix(group.batch, group.head).From(keys.begin, 0),
                                  keys.size(), size);
  };
  return keys.size() == 0 ||
         (holds(operands.k, sizes_.key_size) && holds(operands.v, sizes_.value_size));
}

bool AttentionPlan::HasModerateQuery(const AttentionOperands& operands, const QueryRow& row) const {
  return routines_->is_moderate({row.query, 0, operands.q.column_stride}, 1, sizes_.key_size);
}

void AttentionPlan::AttendPlainly(const AttentionOperands& operands, Group group,
                                  size_t row) const {
  const size_t members = sizes_.group();
  PlainQuery(sizes_, rule_, operands, group.batch, group.head * members + row % members,
             row / members)
      .WriteOutput();
}

void AttentionPlan::AttendPacked(const AttentionOperands& operands, Group group, size_t part,
                                 float* memory) const {
  const size_t key_count = operands.sequence(group.batch).keys;
  const MatrixView keys = operands.k.Matrix(group.batch, group.head);
  const PanelLayout key_layout(set_, sizes_.key_size, key_count);
  const PanelLayout value_layout(set_, key_count, sizes_.value_size);
  key_layout.Pack({keys.data, keys.column_stride, keys.row_stride}, memory + scratch_.keys);
  value_layout.Pack(operands.v.Matrix(group.batch, group.head), memory + scratch_.values);
  // The packed copies are dense and in cache. They are read at most once, and only if a row asks.
  auto are_moderate = [&, known = std::optional<bool>()]() mutable {
    if (!known) {
      known = routines_->is_moderate({memory + scratch_.keys}, 1, key_layout.element_count()) &&
              routines_->is_moderate({memory + scratch_.values}, 1, value_layout.element_count());
    }
    return *known;
  };

  const ScoreRule score_rule = ScoreRuleFor(operands);
  std::array<QueryRow, kMaxBlockRows> storage;
  // Parts take blocks in turn, since the later blocks of causal attention are longer.
  for (size_t first = part * block_rows_; first < sizes_.rows(); first += parts_ * block_rows_) {
    const std::span rows(storage.data(), std::min(block_rows_, sizes_.rows() - first));
    const Interval seen = FindRows(operands, group, first, rows);
    MultiplyByKeys(QueriesOf(operands.q, rows, memory), rows.size(), key_count, seen, memory);
    routines_->weigh(rows, {memory + scratch_.scores + seen.begin, scratch_.score_stride, seen},
                     score_rule);
    MultiplyByValues(rows.size(), key_count, seen, memory);
    Finish(operands, rows, memory + scratch_.results);
    for (size_t i = 0; i < rows.size(); ++i) {
      const bool is_right = IsUsual(rows[i])
                                ? rows[i].seen.size() == key_count || are_moderate()
                                : HasModerateQuery(operands, rows[i]) && are_moderate();
      if (!is_right) AttendPlainly(operands, group, first + i);
    }
  }
}

MatrixView AttentionPlan::QueriesOf(const ConstHeads& q, std::span<const QueryRow> rows,
                                    float* memory) const {
  if (sizes_.heads == sizes_.kv_heads && q.column_stride == 1) return {rows[0].query, q.row_stride};
  float* queries = memory + scratch_.queries;
  routines_->gather(rows, sizes_.key_size, q.column_stride, queries, scratch_.query_stride);
  return {queries, scratch_.query_stride};
}

// Both products include the padding of B and C, so none of their tiles is ragged.
void AttentionPlan::MultiplyByKeys(MatrixView queries, size_t rows, size_t key_count, Interval seen,
                                   float* memory) const {
  gemm_->multiply({queries.data, queries.row_stride, memory + scratch_.keys,
                   memory + scratch_.scores, scratch_.score_stride},
                  {.sizes = {rows, sizes_.key_size, RoundUp(key_count, gemm_->lanes)},
                   .rows = {0, rows},
                   .columns = {seen.begin - seen.begin % gemm_->panel_columns, seen.end},
                   .depth_block = sizes_.key_size});
}

// The seen rows of each panel are a packed matrix of their own.
void AttentionPlan::MultiplyByValues(size_t rows, size_t key_count, Interval seen,
                                     float* memory) const {
  for (size_t column = 0; column < scratch_.result_stride; column += gemm_->panel_columns) {
    const size_t width = std::min(gemm_->panel_columns, scratch_.result_stride - column);
    gemm_->multiply({memory + scratch_.scores + seen.begin, scratch_.score_stride,
                     memory + scratch_.values + column * key_count + seen.begin * width,
                     memory + scratch_.results + column, scratch_.result_stride},
                    {.sizes = {rows, seen.size(), width},
                     .rows = {0, rows},
                     .columns = {0, width},
                     .depth_block = seen.size()});
  }
}

void AttentionPlan::AttendToStretch(const AttentionOperands& operands, Group group, size_t stretch,
                                    float* memory, float* partials) const {
  std::array<QueryRow, kMaxStreamedRows> storage;
  const std::span rows(storage.data(), block_rows_);
  const Interval seen = FindRows(operands, group, 0, rows);
  const Interval whole{stretch * kStretchKeys, (stretch + 1) * kStretchKeys};
  const Interval keys = Clamped(whole, seen);
  // Otherwise the sums are spoilt, so that the rows are no usual ones when they are joined.
  const bool may_skip = SkipsOnlyModerate(operands, group, rows, whole);
  for (QueryRow& row : rows) row.seen = Clamped(row.seen, keys);
  const ScoreBlock block{memory + scratch_.scores, scratch_.score_stride, keys};
  const MatrixView values = operands.v.Matrix(group.batch, group.head);
  routines_->score(rows, operands.k.Matrix(group.batch, group.head), sizes_.key_size, values,
                   sizes_.value_size, block);
  routines_->weigh(rows, block, ScoreRuleFor(operands));
  for (size_t i = 0; i < rows.size(); ++i) {
    float* partial = partials + i * partial_size();
    routines_->blend(block.scores + i * block.stride, block.keys.size(),
                     values.From(block.keys.begin, 0), sizes_.value_size, partial);
    partial[sizes_.value_size] = rows[i].largest;
    partial[sizes_.value_size + 1] =
        may_skip ? rows[i].sum : std::numeric_limits<float>::quiet_NaN();
  }
}

bool AttentionPlan::SkipsOnlyModerate(const AttentionOperands& operands, Group group,
                                      std::span<const QueryRow> rows, Interval stretch) const {
  const Interval all = Clamped(stretch, ReachOfAll(operands, group));
  Interval shared = all;
  for (const QueryRow& row : rows) shared = Clamped(row.seen, shared);
  return AreModerate(operands, group, {all.begin, shared.begin}) &&
         AreModerate(operands, group, {shared.end, all.end});
}

Interval AttentionPlan::ReachOfAll(const AttentionOperands& operands, Group group) const {
  const Sequence& sequence = operands.sequence(group.batch);
  return {rule_.Reach(sequence, 0).begin, rule_.Reach(sequence, sizes_.queries - 1).end};
}

// Each stretch's weights are relative to its own largest score, and are brought to a common one.
void AttentionPlan::JoinStretches(const AttentionOperands& operands, Group group, float* memory,
                                  const float* partials) const {
  std::array<QueryRow, kMaxStreamedRows> storage;
  const std::span rows(storage.data(), block_rows_);
  FindRows(operands, group, 0, rows);
  float* weights = memory + scratch_.scores;
  float* results = memory + scratch_.results;
  const size_t size = sizes_.value_size;
  for (size_t i = 0; i < rows.size(); ++i) {
    const MatrixView stretches{partials + i * partial_size(), block_rows_ * partial_size()};
    QueryRow& row = rows[i];
    row.largest = std::numeric_limits<float>::lowest();
    row.sum = 0;
    for (size_t stretch = 0; stretch < parts_; ++stretch) {
      row.largest = std::max(row.largest, *stretches.At(stretch, size));
    }
    for (size_t stretch = 0; stretch < parts_; ++stretch) {
      weights[stretch] = std::exp(*stretches.At(stretch, size) - row.largest);
      row.sum += weights[stretch] * *stretches.At(stretch, size + 1);
    }
    routines_->blend(weights, parts_, stretches, size, results + i * scratch_.result_stride);
  }
  Finish(operands, rows, results);
  if (std::ranges::all_of(rows, IsUsual)) return;
  const bool are_moderate = AreModerate(operands, group, ReachOfAll(operands, group));
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!are_moderate || !HasModerateQuery(operands, rows[i])) AttendPlainly(operands, group, i);
  }
}

}  // namespace gs::cpu
