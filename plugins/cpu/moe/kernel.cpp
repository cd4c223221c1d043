// com.microsoft.MoE. Tokens are grouped by expert, so that an expert's weights are fetched once for
// many of them. Each choice gets a result row of its own, and a last pass sums a token's rows in a
// fixed order: no two threads ever add to the same place.
#include "moe/kernel.hpp"

#include <limits>

#include "moe/expert.hpp"
#include "moe/routing.hpp"
#include "tuned/float_kernel.hpp"
#include "tuned/rows.hpp"

namespace gs::cpu {
namespace {

ExpertActivation ParseExpertActivation(std::string_view name) {
  if (name == "relu") return ExpertActivation::kRelu;
  if (name == "gelu") return ExpertActivation::kGeluTanh;
  if (name == "silu") return ExpertActivation::kSilu;
  if (name == "swiglu") return ExpertActivation::kSwiglu;
  RequireSupport(name == "identity", "the cpu kernel has no activation '", name, "'");
  return ExpertActivation::kIdentity;
}

// Where an array lies in the workspace.
template <typename T>
class WorkspaceArray {
 public:
  WorkspaceArray(WorkspaceLayout& layout, size_t count)
      : offset_(layout.Add(DivideUp(count * sizeof(T), sizeof(float)))), count_(count) {}

  std::span<T> In(const Launch& launch) const {
    void* start = static_cast<float*>(gs_memory_address(launch.workspace())) + offset_;
    return {static_cast<T*>(start), count_};
  }

 private:
  size_t offset_;
  size_t count_;
};

// Rows that pass through their expert together.
struct ExpertBatch {
  size_t expert;
  Interval rows;
};

// Cuts each group into nearly equal batches. Returns the part of the room that they fill.
std::span<const ExpertBatch> CutIntoBatches(const ExpertGroups& groups, size_t most_rows,
                                            std::span<ExpertBatch> room) {
  size_t count = 0;
  for (size_t expert = 0; expert < groups.counts.size(); ++expert) {
    const size_t start = groups.starts[expert];
    const size_t parts = DivideUp(groups.counts[expert], most_rows);
    for (size_t part = 0; part < parts; ++part) {
      const Interval rows = PartOf(groups.counts[expert], 1, part, parts);
      room[count++] = {expert, {start + rows.begin, start + rows.end}};
    }
  }
  return room.first(count);
}

class MoeKernel : public FloatKernel {
 public:
  // The arrays have room for any routing.
  struct Plan {
    size_t tokens;
    size_t batch_rows;  // The most in one batch.
    size_t threads;
    WorkspaceArray<ExpertChoice> choices;
    WorkspaceArray<uint32_t> counts, starts, row_tokens;
    WorkspaceArray<ExpertBatch> batches;
    WorkspaceArray<float> results;
    WorkspaceArray<float> scratch;  // One batch's for each thread.
  };

  MoeKernel(Node node, gs_device* device)
      : FloatKernel(node, device),
        form_(ReadForm(node)),
        experts_(CountFromEnd(node.input(kFc1).shape, 3)),
        k_(static_cast<size_t>(node.Int("k", 1))),
        normalized_(node.Int("normalize_routing_weights", 0) != 0) {}

  void DescribeWeight(const Launch& /*launch*/, size_t input, gs_weight_form& form) const {
    if (input != kFc1 && input != kFc2) return;
    const GemmRoutines& routines = GemmRoutinesFor(instruction_set());
    StrCat("cpu.experts/", routines.lanes, '/', routines.panel_columns, '/', Depth(input), 'x',
           Columns(input))
        .copy(form.layout, sizeof(form.layout) - 1);
    form.packed_bytes = experts_ * Layout(input).element_count() * sizeof(float);
  }

  void PackWeight(const Launch& launch, size_t input, gs_memory target) const {
    const PanelLayout layout = Layout(input);
    for (size_t expert = 0; expert < experts_; ++expert) {
      const float* matrix = Input(launch, input) + expert * Depth(input) * Columns(input);
      layout.Pack(Device::From(launch.device()),
                  MatrixView::Dense(matrix, Depth(input), Columns(input), /*transposed=*/true),
                  static_cast<float*>(gs_memory_address(target)) + expert * layout.element_count());
    }
  }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    RequireSupport(CountFromEnd(launch.input(kX).shape, 1) == form_.hidden,
                   "weights that are declared transposed need a hidden size that is known at load");
    const size_t tokens = CountFromEnd(launch.input(kLogits).shape, 2);
    const size_t rows = tokens * k_;
    RequireSupport(std::max(rows, experts_) <= std::numeric_limits<uint32_t>::max(),
                   "the cpu kernel takes fewer than 2^32 experts, and as few choices of them");
    const size_t batch_rows =
        std::min(tokens, kTilesPerBatch * GemmRoutinesFor(instruction_set()).tile_rows);
    const size_t threads = IsWorthSharing({rows, form_.hidden, form_.fc1_columns() + form_.inner})
                               ? Device::From(launch.device()).thread_count
                               : 1;
    WorkspaceLayout layout;
    const Plan plan{.tokens = tokens,
                    .batch_rows = batch_rows,
                    .threads = threads,
                    .choices = {layout, rows},
                    .counts = {layout, experts_},
                    .starts = {layout, experts_},
                    .row_tokens = {layout, rows},
                    .batches = {layout, experts_ + rows / batch_rows},
                    .results = {layout, rows * form_.hidden},
                    .scratch = {layout, threads * form_.ScratchCount(batch_rows)}};
    workspace_bytes = layout.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    const ExpertGroups groups = Route(launch, plan);
    Report(launch, groups);
    RunExperts(launch, plan, groups);
    Mix(launch, plan);
  }

 private:
  enum : size_t { kX, kLogits, kFc1, kFc1Bias, kFc2, kFc2Bias };
  // Enough rows to pay for fetching the weights, and few enough to stay in cache.
  static constexpr size_t kTilesPerBatch = 24;
  static constexpr size_t kLogitsPerThread = 1024;

  // Old files declare fc2 as [experts, inner, hidden], so the input tells which size is which.
  static ExpertForm ReadForm(Node node) {
    RequireSupport(node.IsConstant(kFc1) && node.IsConstant(kFc2),
                   "the cpu kernel needs constant weights");
    const gs_shape& fc2 = node.input(kFc2).shape;
    const bool transposed = SizeFromEnd(node.input(kX).shape, 1) == SizeFromEnd(fc2, 1);
    return {.hidden = CountFromEnd(fc2, transposed ? 1 : 2),
            .inner = CountFromEnd(fc2, transposed ? 2 : 1),
            .activation = ParseExpertActivation(node.String("activation_type", "relu")),
            .swiglu = {node.Float("activation_alpha", 1), node.Float("activation_beta", 0),
                       node.Float("swiglu_limit", std::numeric_limits<float>::infinity())}};
  }

  size_t Depth(size_t input) const { return input == kFc1 ? form_.hidden : form_.inner; }
  size_t Columns(size_t input) const { return input == kFc1 ? form_.fc1_columns() : form_.hidden; }
  PanelLayout Layout(size_t input) const {
    return {instruction_set(), Depth(input), Columns(input)};
  }

  ExpertLayer LayerOf(const Launch& launch, size_t weights, size_t biases, size_t expert) const {
    const float* bias = Input(launch, biases);
    return {Input(launch, weights) + expert * Layout(weights).element_count(),
            bias != nullptr ? bias + expert * Columns(weights) : nullptr};
  }

  // Calls body(token, its choices).
  template <typename Body>
  void ForEachToken(const Launch& launch, const Plan& plan, size_t grain, const Body& body) const {
    const std::span<ExpertChoice> choices = plan.choices.In(launch);
    Device::From(launch.device()).ParallelRanges(plan.tokens, grain, [&](size_t begin, size_t end) {
      for (size_t token = begin; token < end; ++token) body(token, choices.subspan(token * k_, k_));
    });
  }

  ExpertGroups Route(const Launch& launch, const Plan& plan) const {
    const float* logits = Input(launch, kLogits);
    ForEachToken(launch, plan, DivideUp(kLogitsPerThread, experts_),
                 [&](size_t token, std::span<ExpertChoice> chosen) {
                   ChooseExperts({logits + token * experts_, experts_}, normalized_, chosen);
                 });
    const ExpertGroups groups{plan.counts.In(launch), plan.starts.In(launch),
                              plan.row_tokens.In(launch)};
    GroupByExpert(plan.choices.In(launch), k_, groups);
    return groups;
  }

  static void Report(const Launch& launch, const ExpertGroups& groups) {
    const gs_observer* observer = launch.observer();
    if (observer == nullptr) return;
    const gs_routing routing{.struct_size = sizeof(gs_routing),
                             .node_index = launch.index(),
                             .sequence_length = CountFromEnd(launch.input(kX).shape, 2),
                             .expert_count = groups.counts.size(),
                             .counts = groups.counts.data()};
    observer->routed(observer, &routing);
  }

  void RunExperts(const Launch& launch, const Plan& plan, const ExpertGroups& groups) const {
    Device& device = Device::From(launch.device());
    const auto run = [&](const ExpertBatch& batch, size_t thread, size_t threads) {
      form_.Run(
          device, threads,
          {.fc1 = LayerOf(launch, kFc1, kFc1Bias, batch.expert),
           .fc2 = LayerOf(launch, kFc2, kFc2Bias, batch.expert),
           .x = Input(launch, kX),
           .tokens = groups.tokens.subspan(batch.rows.begin, batch.rows.size()),
           .y = &plan.results.In(launch)[batch.rows.begin * form_.hidden],
           .scratch = &plan.scratch.In(launch)[thread * form_.ScratchCount(plan.batch_rows)]});
    };
    // Threads take whole batches while there is one for each, and then share each one that is left.
    const auto batches = CutIntoBatches(groups, plan.batch_rows, plan.batches.In(launch));
    const size_t whole = batches.size() / plan.threads * plan.threads;
    device.ParallelForIf(plan.threads > 1 && whole > 0, whole,
                         [&](size_t index, size_t thread) { run(batches[index], thread, 1); });
    for (const ExpertBatch& batch : batches.subspan(whole)) run(batch, 0, plan.threads);
  }

  void Mix(const Launch& launch, const Plan& plan) const {
    const auto mix = MoeRoutinesFor(instruction_set()).mix;
    const float* results = plan.results.In(launch).data();
    float* y = Output(launch, 0);
    ForEachToken(launch, plan, DivideUp(kRowElementsPerThread, k_ * form_.hidden),
                 [&](size_t token, std::span<const ExpertChoice> chosen) {
                   mix(chosen, results, form_.hidden, y + token * form_.hidden);
                 });
  }

  ExpertForm form_;
  size_t experts_;
  size_t k_;
  bool normalized_;
};

}  // namespace

void AddMoeKernel(OperatorSet& set) { set.AddKernel<MoeKernel>("cpu", "com.microsoft", "MoE"); }

}  // namespace gs::cpu
