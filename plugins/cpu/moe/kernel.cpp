// MoE, QMoE and BlockMoE. Each choice gets a result row of its own, and a last pass sums a token's
// rows in a fixed order: no two threads ever add to the same place.
#include "moe/kernel.hpp"

#include "moe/schedule.hpp"

namespace gs::cpu {
namespace {

class MoeKernel : public MoeLayer {
 public:
  struct Plan {
    ExpertSchedule schedule;
    WorkspaceArray<gs_expert_choice> choices;
    WorkspaceArray<const void*> choice_results;
    WorkspaceArray<float> results;  // Grouped by expert, so that its product writes them in place.
  };

  using MoeLayer::MoeLayer;

  void DescribeWeight(const Launch& /*launch*/, size_t input, gs_weight_form& form) const {
    for (const ModelWeights& weights : this->form().products) {
      weights.Describe(input, expert_count(), form);
    }
  }

  void PackWeight(const Launch& launch, size_t input, gs_memory target) const {
    for (const ModelWeights& weights : form().products) {
      weights.PackAll(launch, input, expert_count(), gs_memory_address(target));
    }
  }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const size_t tokens = CountTokens(launch);
    const size_t rows = tokens * k();
    WorkspaceLayout layout;
    const Plan plan{.schedule = {Device::From(launch.device()), *this, rows, tokens, layout},
                    .choices = {layout, rows},
                    .choice_results = {layout, rows},
                    .results = {layout, rows * form().hidden}};
    workspace_bytes = layout.bytes();
    return plan;
  }

  void Run(const Launch& launch, const Plan& plan) const {
    Device& device = Device::From(launch.device());
    float* workspace = Workspace(launch);
    Route(device, Input(launch, kLogits), Input(launch, choice_bias_input()),
          plan.choices.In(workspace));
    Report(launch, Group(launch, plan));
    const auto weights_of = [&](size_t expert) {
      return ExpertWeights{LayerOf(launch, 0, expert), LayerOf(launch, 1, expert)};
    };
    TraceExperts(
        TracerOf(launch.observer()), launch.index(), expert_count(),
        [&](int64_t* expert_ns) { plan.schedule.Run(device, workspace, weights_of, expert_ns); });
    Mix(device, plan.choices.In(workspace), plan.choice_results.In(workspace).data(),
        Output(launch, 0));
  }

 private:
  ExpertLayer LayerOf(const Launch& launch, size_t product, size_t expert) const {
    const ModelWeights& weights = form().products[product];
    const float* bias = Input(launch, bias_input(product));
    return {weights.PackedIn(launch, expert),
            bias != nullptr ? bias + expert * weights.form.columns : nullptr};
  }

  std::span<const uint32_t> Group(const Launch& launch, const Plan& plan) const {
    float* workspace = Workspace(launch);
    const std::span choices = plan.choices.In(workspace);
    const float* x = Input(launch, kX);
    const auto task_at = [&](size_t i, size_t place) {
      float* result = &plan.results.In(workspace)[place * form().hidden];
      plan.choice_results.In(workspace)[i] = result;
      return gs_expert_task{x + i / k() * form().hidden, result, choices[i].expert};
    };
    return plan.schedule.Group(workspace, [&](size_t i) { return choices[i].expert; }, task_at);
  }

  static void Report(const Launch& launch, std::span<const uint32_t> counts) {
    const gs_observer* observer = launch.observer();
    if (observer == nullptr) return;
    const gs_routing routing{.struct_size = sizeof(gs_routing),
                             .node_index = launch.index(),
                             .sequence_length = CountFromEnd(launch.input(kX).shape, 2),
                             .expert_count = counts.size(),
                             .counts = counts.data()};
    observer->routed(observer, &routing);
  }
};

}  // namespace

void AddMoeKernel(OperatorSet& set) {
  set.AddKernel<MoeKernel>("cpu", "com.microsoft", "MoE");
  set.AddKernel<MoeKernel>("cpu", "com.microsoft", "QMoE");
  set.AddKernel<MoeKernel>("cpu", "gearshift", "BlockMoE");
}

}  // namespace gs::cpu
