// Cuts attention into tasks, and takes each through both products and the softmax between them.
#include "attention/core.hpp"

#include <limits>
#include <optional>

#include "attention/plain.hpp"

namespace gs::cpu {
namespace {

// With more rows, or fewer keys for each, packing pays.
constexpr size_t kMaxStreamedRows = 8;
static_assert(kMaxStreamedRows <= kMaxStretchRows);
constexpr size_t kKeysPerStreamedRow = 4;
constexpr size_t kTilesPerBlock = 4;  // Each panel that is fetched serves this many tiles.
constexpr size_t kMaxBlockRows = 32;
constexpr size_t kPartsPerThread = 4;

// A usual row has a key with weight, and no score so large that it could undo a mask.
bool IsUsual(const QueryRow& row) { return row.sum > 0 && std::abs(row.largest) < kModerateScore; }

// Any finite float16 is moderate.
bool AreFiniteHalves(std::span<const uint16_t> halves) {
  constexpr uint16_t kExponents = 0x7c00;
  unsigned spoilt = 0;
  for (const uint16_t half : halves) spoilt |= (half & kExponents) == kExponents ? 1U : 0U;
  return spoilt == 0;
}

}  // namespace

// Dividing by the sum is cheaper here than before the product with the values.
void FinishRows(const AttentionRoutines& routines, const AttentionRule& rule, const float* sinks,
                std::span<QueryRow> rows, MatrixView results, size_t size,
                size_t output_column_stride) {
  if (rule.has_sink) {
    for (QueryRow& row : rows) {
      row.sum += std::exp((sinks != nullptr ? sinks[row.head] : 0) - row.largest);
    }
  }
  routines.emit(rows, results, size, output_column_stride, rule.zero_rows);
}

void ClearTotals(size_t rows, size_t value_size, float* totals) {
  std::fill_n(totals, rows * PartialSize(value_size), 0.0f);
  for (size_t row = 0; row < rows; ++row) {
    totals[row * PartialSize(value_size) + value_size] = std::numeric_limits<float>::lowest();
  }
}

MatrixView TakeTotals(const float* totals, size_t value_size, std::span<QueryRow> rows) {
  const MatrixView matrix{totals, PartialSize(value_size)};
  for (size_t i = 0; i < rows.size(); ++i) {
    rows[i].largest = *matrix.At(i, value_size);
    rows[i].sum = *matrix.At(i, value_size + 1);
  }
  return matrix;
}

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
    return;
  }
  block_rows_ = std::min({sizes.rows(), kTilesPerBlock * gemm_->tile_rows, kMaxBlockRows});
  // Each part packs the keys and values anew, so there are no more than the threads need.
  parts_ = parallel_ ? std::min(DivideUp(kPartsPerThread * threads, groups),
                                DivideUp(sizes.rows(), block_rows_))
                     : 1;
  LayOutScratch();
  scratch_offset_ = workspace.Add(scratch_.count * (parallel_ ? threads : 1));
}

void AttentionPlan::LayOutScratch() {
  const size_t keys = sizes_.keys;
  scratch_.query_stride = RoundUp(sizes_.key_size, gemm_->lanes);
  scratch_.score_stride = RoundUp(keys, gemm_->lanes) + kScorePadding;
  scratch_.result_stride = RoundUp(sizes_.value_size, gemm_->lanes);
  WorkspaceLayout layout;
  scratch_.keys = layout.Add(PanelLayout(set_, sizes_.key_size, keys).element_count());
  scratch_.values = layout.Add(PanelLayout(set_, keys, sizes_.value_size).element_count());
  if (sizes_.storage != Storage::kFloat32) {
    scratch_.widened = layout.Add(keys * std::max(sizes_.key_size, sizes_.value_size));
  }
  scratch_.queries = layout.Add(block_rows_ * scratch_.query_stride);
  scratch_.scores = layout.Add(block_rows_ * scratch_.score_stride);
  scratch_.results = layout.Add(block_rows_ * scratch_.result_stride);
  scratch_.count = layout.count();
}

void AttentionPlan::Run(Device& device, const AttentionOperands& operands, float* workspace) const {
  if (parts_ == 0) return;
  const size_t groups = sizes_.batches * sizes_.kv_heads;
  if (!streams_) {
    device.ParallelForIf(parallel_, groups * parts_, [&](size_t task, size_t thread) {
      AttendPacked(operands, GroupAt(task / parts_), task % parts_,
                   workspace + scratch_offset_ + thread * scratch_.count);
    });
    return;
  }
  const auto partials_of = [&](size_t group, size_t stretch) {
    return workspace + partials_offset_ + (group * parts_ + stretch) * block_rows_ * partial_size();
  };
  // Heads take turns within a stretch, since a cache that is stored length-first interleaves them.
  device.ParallelForIf(parallel_, groups * parts_, [&](size_t task, size_t /*thread*/) {
    AttendToStretch(operands, GroupAt(task % groups), task / groups,
                    partials_of(task % groups, task / groups));
  });
  for (size_t group = 0; group < groups; ++group) {
    JoinStretches(operands, GroupAt(group), partials_of(group, 0));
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

void AttentionPlan::Finish(const AttentionOperands& operands, std::span<QueryRow> rows,
                           MatrixView results) const {
  FinishRows(*routines_, rule_, operands.sinks, rows, results, sizes_.value_size,
             operands.output.column_stride);
}

bool AttentionPlan::AreModerate(const AttentionOperands& operands, Group group,
                                Interval keys) const {
  return keys.size() == 0 || (AreModerate(operands.k, group, keys, sizes_.key_size) &&
                              AreModerate(operands.v, group, keys, sizes_.value_size));
}

bool AttentionPlan::AreModerate(const StoredHeads& heads, Group group, Interval keys,
                                size_t size) const {
  if (heads.storage == Storage::kFloat32) {
    const MatrixView matrix = heads.Floats().Matrix(group.batch, group.head);
    return routines_->is_moderate(matrix.From(keys.begin, 0), keys.size(), size);
  }
  for (size_t key = keys.begin; key < keys.end; ++key) {
    const auto* row =
        reinterpret_cast<const uint16_t*>(heads.bytes.Row(group.batch, group.head, key));
    if (!AreFiniteHalves({row, size})) return false;
  }
  return true;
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
  const PanelLayout key_layout(set_, sizes_.key_size, key_count);
  const PanelLayout value_layout(set_, key_count, sizes_.value_size);
  const MatrixView keys = InFloat32(operands.k, group, key_count, sizes_.key_size, memory);
  key_layout.Pack({keys.data, keys.column_stride, keys.row_stride}, memory + scratch_.keys);
  value_layout.Pack(InFloat32(operands.v, group, key_count, sizes_.value_size, memory),
                    memory + scratch_.values);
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
    Finish(operands, rows, {memory + scratch_.results, scratch_.result_stride});
    for (size_t i = 0; i < rows.size(); ++i) {
      const bool is_right = IsUsual(rows[i])
                                ? rows[i].seen.size() == key_count || are_moderate()
                                : HasModerateQuery(operands, rows[i]) && are_moderate();
      if (!is_right) AttendPlainly(operands, group, first + i);
    }
  }
}

// What it widens lasts until the next call.
MatrixView AttentionPlan::InFloat32(const StoredHeads& heads, Group group, size_t rows, size_t size,
                                    float* memory) const {
  if (heads.storage == Storage::kFloat32) return heads.Floats().Matrix(group.batch, group.head);
  float* widened = memory + scratch_.widened;
  for (size_t row = 0; row < rows; ++row) {
    routines_->read_row(heads.storage, heads.bytes.Row(group.batch, group.head, row), size,
                        widened + row * size);
  }
  return {widened, size};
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

void AttentionPlan::AttendToStretch(const AttentionOperands& operands, Group group, size_t index,
                                    float* partials) const {
  std::array<QueryRow, kMaxStreamedRows> storage;
  const std::span rows(storage.data(), block_rows_);
  FindRows(operands, group, 0, rows);
  const Heads<const std::byte>& k = operands.k.bytes;
  const Heads<const std::byte>& v = operands.v.bytes;
  const Interval keys = KeysOfStretch(index);
  const size_t first = std::min(keys.begin, operands.sequence(group.batch).keys);
  const KeyTile tile{k.Row(group.batch, group.head, first), v.Row(group.batch, group.head, first)};
  const Stretch stretch{.storage = sizes_.storage,
                        .key_size = sizes_.key_size,
                        .value_size = sizes_.value_size,
                        .key_stride = k.row_stride,
                        .value_stride = v.row_stride,
                        .keys = keys,
                        .tiles = &tile};
  routines_->attend(rows, stretch, ScoreRuleFor(operands), partials);
  // A spoilt sum makes the rows no usual ones when they are joined.
  if (SkipsOnlyModerate(operands, group, rows, keys)) return;
  for (size_t i = 1; i <= rows.size(); ++i) {
    partials[i * partial_size() - 1] = std::numeric_limits<float>::quiet_NaN();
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

void AttentionPlan::JoinStretches(const AttentionOperands& operands, Group group,
                                  float* partials) const {
  std::array<QueryRow, kMaxStreamedRows> storage;
  const std::span rows(storage.data(), block_rows_);
  FindRows(operands, group, 0, rows);
  for (size_t stretch = 1; stretch < parts_; ++stretch) {
    routines_->fold(partials + stretch * rows.size() * partial_size(), rows.size(),
                    sizes_.value_size, partials);
  }
  Finish(operands, rows, TakeTotals(partials, sizes_.value_size, rows));
  if (std::ranges::all_of(rows, IsUsual)) return;
  const bool are_moderate = AreModerate(operands, group, ReachOfAll(operands, group));
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!are_moderate || !HasModerateQuery(operands, rows[i])) AttendPlainly(operands, group, i);
  }
}

}  // namespace gs::cpu
