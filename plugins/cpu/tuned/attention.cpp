// gearshift.Attention. Heads are found by strides, so no tensor is ever transposed. A thread packs
// one head's keys and values, then takes a few queries at a time through both products and the
// softmax between them, so their scores never leave its cache.
#include <array>

#include "gemm/gemm.hpp"
#include "tuned/float_kernel.hpp"
#include "tuned/kernels.hpp"
#include "tuned/rows.hpp"

namespace gs::cpu {
namespace {

using Axes = std::array<size_t, 4>;
constexpr Axes kUnpermuted = {0, 1, 2, 3};

Axes ReadPermutation(Node node, std::string_view name) {
  const std::span<const int64_t> values = node.Ints(name);
  if (values.empty()) return kUnpermuted;
  Axes axes{};
  Require(values.size() == axes.size(), "attribute ", name, " must have four axes");
  for (size_t i = 0; i < axes.size(); ++i) axes[i] = ResolveAxis(values[i], axes.size());
  return axes;
}

Axes InversePermutation(const Axes& permutation) {
  Axes inverse{};
  for (size_t i = 0; i < permutation.size(); ++i) inverse[permutation[i]] = i;
  return inverse;
}

// A tensor seen through a permutation as [batch, head, row, column]. An axis of size 1 has stride
// 0, which broadcasts it.
class Heads {
 public:
  Heads() = default;
  Heads(const gs_shape& shape, const Axes& permutation) {
    const Axes place_of = InversePermutation(permutation);
    size_t stride = 1;
    for (size_t position = 1; position <= place_of.size(); ++position) {
      const size_t place = place_of[place_of.size() - position];
      sizes_[place] = CountFromEnd(shape, position);
      strides_[place] = sizes_[place] == 1 ? 0 : stride;
      stride *= sizes_[place];
    }
  }

  size_t batches() const { return sizes_[0]; }
  size_t heads() const { return sizes_[1]; }
  size_t rows() const { return sizes_[2]; }
  size_t columns() const { return sizes_[3]; }

  size_t Offset(size_t batch, size_t head) const {
    return batch * strides_[0] + head * strides_[1];
  }
  size_t row_stride() const { return strides_[2]; }
  size_t column_stride() const { return strides_[3]; }

  MatrixView Matrix(const float* data, size_t batch, size_t head) const {
    return {data + Offset(batch, head), row_stride(), column_stride()};
  }

 private:
  Axes sizes_{};
  Axes strides_{};
};

class AttentionKernel : public FloatKernel {
 public:
  // Where one thread's arrays lie in its part of the workspace. Rows are padded to whole vectors.
  struct Scratch {
    size_t keys, values, queries, scores, results, factors;
    size_t query_stride, score_stride, result_stride;
    size_t count;
  };

  struct Plan {
    const GemmRoutines* gemm;
    const RowRoutines* rows;
    Heads q, k, v, mask, out;
    PanelLayout key_layout, value_layout;
    Scratch scratch;
    size_t queries_per_block;
    size_t parts_per_head;  // Above 1 only if there are too few heads to keep the threads busy.
    bool parallel;
  };

  AttentionKernel(Node node, gs_device* device)
      : FloatKernel(node, device),
        scale_(node.Float("scale", 1)),
        q_axes_(ReadPermutation(node, "q_perm")),
        k_axes_(ReadPermutation(node, "k_perm")),
        v_axes_(ReadPermutation(node, "v_perm")),
        out_axes_(InversePermutation(ReadPermutation(node, "output_perm"))) {}

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const Heads q(launch.input(kQ).shape, q_axes_);
    const Heads v(launch.input(kV).shape, v_axes_);
    // The output and v have the true numbers of queries and keys: a mask may broadcast q and k.
    const Heads out(launch.output(0).shape, out_axes_);
    Plan plan{
        .gemm = &GemmRoutinesFor(instruction_set()),
        .rows = &RowRoutinesFor(instruction_set()),
        .q = q,
        .k = {launch.input(kK).shape, k_axes_},
        .v = v,
        .mask = launch.HasInput(kMask) ? Heads(launch.input(kMask).shape, kUnpermuted) : Heads(),
        .out = out,
        .key_layout = {instruction_set(), q.columns(), v.rows()},
        .value_layout = {instruction_set(), v.rows(), v.columns()}};
    plan.queries_per_block = std::min(out.rows(), kTilesPerBlock * plan.gemm->tile_rows);
    plan.scratch = LayOutScratch(plan);

    const size_t threads = Device::From(launch.device()).thread_count;
    const size_t heads = out.batches() * out.heads();
    plan.parallel =
        threads > 1 && IsWorthSharing({out.rows(), q.columns() + v.columns(), v.rows()}, heads);
    plan.parts_per_head = plan.parallel ? std::min(DivideUp(kPartsPerThread * threads, heads),
                                                   DivideUp(out.rows(), plan.queries_per_block))
                                        : 1;
    workspace_bytes = plan.scratch.count * sizeof(float) * (plan.parallel ? threads : 1);
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const size_t parts = plan.out.batches() * plan.out.heads() * plan.parts_per_head;
    Device::From(launch.device())
        .ParallelForIf(plan.parallel, parts, [&](size_t part, size_t thread) {
          const size_t head = part / plan.parts_per_head;
          Attend(launch, plan, head / plan.out.heads(), head % plan.out.heads(),
                 PartOf(plan.out.rows(), plan.queries_per_block, part % plan.parts_per_head,
                        plan.parts_per_head),
                 Workspace(launch) + thread * plan.scratch.count);
        });
  }

 private:
  enum : size_t { kQ, kK, kV, kMask };
  static constexpr size_t kTilesPerBlock = 4;  // Each panel that is fetched serves this many tiles.
  static constexpr size_t kPartsPerThread = 4;

  static Scratch LayOutScratch(const Plan& plan) {
    Scratch scratch{.query_stride = RoundUp(plan.q.columns(), plan.gemm->lanes),
                    .score_stride = RoundUp(plan.v.rows(), plan.gemm->lanes),
                    .result_stride = RoundUp(plan.v.columns(), plan.gemm->lanes)};
    WorkspaceLayout layout;
    scratch.keys = layout.Add(plan.key_layout.element_count());
    scratch.values = layout.Add(plan.value_layout.element_count());
    scratch.queries = layout.Add(plan.queries_per_block * scratch.query_stride);
    scratch.scores = layout.Add(plan.queries_per_block * scratch.score_stride);
    scratch.results = layout.Add(plan.queries_per_block * scratch.result_stride);
    scratch.factors = layout.Add(plan.queries_per_block);
    scratch.count = layout.count();
    return scratch;
  }

  // The product includes the padding of B and C, so none of its tiles is ragged.
  static void MultiplyPadded(const Plan& plan, size_t rows, size_t depth,
                             const GemmOperands& operands) {
    plan.gemm->multiply(operands, {.sizes = {rows, depth, operands.c_stride},
                                   .rows = {0, rows},
                                   .columns = {0, operands.c_stride},
                                   .depth_block = depth});
  }

  void Attend(const Launch& launch, const Plan& plan, size_t batch, size_t head, Interval queries,
              float* memory) const {
    const Scratch& scratch = plan.scratch;
    float* keys = memory + scratch.keys;
    float* values = memory + scratch.values;
    plan.key_layout.Pack(plan.k.Matrix(Input(launch, kK), batch, head), keys);
    plan.value_layout.Pack(plan.v.Matrix(Input(launch, kV), batch, head), values);

    const MatrixView q = plan.q.Matrix(Input(launch, kQ), batch, head);
    const MatrixView mask = plan.mask.Matrix(Input(launch, kMask), batch, head);
    float* out = Output(launch, 0) + plan.out.Offset(batch, head);
    float* block = memory + scratch.queries;
    float* scores = memory + scratch.scores;
    float* results = memory + scratch.results;
    float* factors = memory + scratch.factors;
    const size_t depth = plan.q.columns();
    const size_t key_count = plan.v.rows();
    for (size_t first = queries.begin; first < queries.end; first += plan.queries_per_block) {
      const size_t rows = std::min(plan.queries_per_block, queries.end - first);
      plan.gemm->copy(q.From(first, 0), rows, depth, block, scratch.query_stride);
      MultiplyPadded(plan, rows, depth,
                     {block, scratch.query_stride, keys, scores, scratch.score_stride});
      plan.rows->weigh_scores(
          {scores, scratch.score_stride, rows, key_count, scale_, mask.From(first, 0)}, factors);
      MultiplyPadded(plan, rows, key_count,
                     {scores, scratch.score_stride, values, results, scratch.result_stride});
      plan.rows->scale_rows({results, scratch.result_stride}, rows, plan.v.columns(), factors,
                            out + first * plan.out.row_stride(), plan.out.row_stride(),
                            plan.out.column_stride());
    }
  }

  float scale_;
  Axes q_axes_;
  Axes k_axes_;
  Axes v_axes_;
  Axes out_axes_;
};

}  // namespace

void AddAttentionKernel(OperatorSet& set) {
  set.AddKernel<AttentionKernel>("cpu", "gearshift", "Attention");
}

}  // namespace gs::cpu
