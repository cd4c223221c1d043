// The parts of the MoE kernel, one by one.
#include "moe/feature.hpp"

#include "moe/held_experts.hpp"
#include "moe/schedule.hpp"

struct gs_expert_layer {
  gs::cpu::Device& device;
  gs::cpu::MoeLayer moe;
  gs::cpu::HeldExperts held;
  gs_expert_layer_info info;
};

namespace gs::cpu {
namespace {

gs_status* OpenLayer(gs_device* device, const gs_node* given, gs_expert_layer** out) {
  return Guard([&] {
    const Node node(given);
    RequireSupport(node.op() == "MoE" || node.op() == "QMoE" || node.op() == "BlockMoE",
                   "the cpu has no experts for ", node.op());
    const MoeLayer moe(node, device);
    HeldExperts held(moe, node);
    const gs_expert_layer_info info{.struct_size = sizeof(info),
                                    .expert_count = moe.expert_count(),
                                    .k = moe.k(),
                                    .row_bytes = moe.form().hidden * sizeof(float),
                                    .expert_bytes = held.expert_bytes()};
    *out = new gs_expert_layer{Device::From(device), moe, std::move(held), info};
    (*out)->info.layout = (*out)->held.layout().c_str();
  });
}

gs_status* RouteTokens(const gs_expert_layer* layer, const gs_node* given,
                       gs_expert_choice* out_choices, uint32_t* out_counts) {
  return Guard([&] {
    const Node node(given);
    const MoeLayer& moe = layer->moe;
    const std::span choices(out_choices, moe.CountTokens(node) * moe.k());
    moe.Route(layer->device, Data<const float>(node.input(MoeLayer::kLogits)),
              layer->held.choice_bias(), choices);
    if (out_counts == nullptr) return;
    std::fill_n(out_counts, moe.expert_count(), 0);
    for (const gs_expert_choice& choice : choices) ++out_counts[choice.expert];
  });
}

size_t TaskWorkspaceBytes(const gs_expert_layer* layer, size_t task_count) {
  WorkspaceLayout layout;
  [[maybe_unused]] const ExpertSchedule schedule(layer->device, layer->moe, task_count, task_count,
                                                 layout);
  return layout.bytes() + kCacheLineBytes;
}

gs_status* RunTasks(const gs_expert_layer* layer, const gs_expert_task* tasks, size_t task_count,
                    void* workspace, int64_t* expert_ns) {
  return Guard([&] {
    if (task_count == 0) return;
    RequireSupport(task_count <= kMaxExpertTasks, "the cpu takes fewer than 2^32 tasks at once");
    for (const gs_expert_task& task : std::span(tasks, task_count)) {
      if (!layer->held.Holds(task.expert)) {
        Fail(GS_FAILED_PRECONDITION, "expert ", task.expert, " is not held here");
      }
    }
    WorkspaceLayout layout;
    const ExpertSchedule schedule(layer->device, layer->moe, task_count, task_count, layout);
    size_t room = layout.bytes() + kCacheLineBytes;
    auto* aligned =
        static_cast<float*>(std::align(kCacheLineBytes, layout.bytes(), workspace, room));
    schedule.Group(
        aligned, [&](size_t i) { return tasks[i].expert; },
        [&](size_t i, size_t /*place*/) { return tasks[i]; });
    schedule.Run(
        layer->device, aligned, [&](size_t expert) { return layer->held.WeightsOf(expert); },
        expert_ns);
  });
}

void MixResults(const gs_expert_layer* layer, const gs_expert_choice* choices,
                const void* const* results, size_t token_count, void* out_rows) {
  layer->moe.Mix(layer->device, {choices, token_count * layer->moe.k()}, results,
                 static_cast<float*>(out_rows));
}

}  // namespace

const gs_experts& ExpertsTable() {
  static constexpr gs_experts kTable = {
      .struct_size = sizeof(gs_experts),
      .open_layer = OpenLayer,
      .close_layer = [](gs_expert_layer* layer) { delete layer; },
      .info = [](const gs_expert_layer* layer) { return &layer->info; },
      .hold = [](gs_expert_layer* layer,
                 size_t expert) { return Guard([&] { layer->held.Hold(layer->device, expert); }); },
      .drop = [](gs_expert_layer* layer, size_t expert) { layer->held.Drop(expert); },
      .route = RouteTokens,
      .workspace_bytes = TaskWorkspaceBytes,
      .run = [](const gs_expert_layer* layer, const gs_expert_task* tasks, size_t task_count,
                void* workspace) { return RunTasks(layer, tasks, task_count, workspace, nullptr); },
      .mix = MixResults,
      .run_timed = RunTasks,
      .packed = [](const gs_expert_layer* layer, size_t expert) -> const void* {
        return layer->held.Packed(expert);
      },
      .adopt = [](gs_expert_layer* layer, size_t expert,
                  const void* packed) { return Guard([&] { layer->held.Adopt(expert, packed); }); },
  };
  return kTable;
}

}  // namespace gs::cpu
