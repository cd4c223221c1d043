#include "operators/split/split_kernel.hpp"

#include "device/stream.hpp"
#include "gearshift/cpp/tracing.hpp"
#include "gearshift/deferred.h"
#include "operators/split/live_split.hpp"

namespace gs::gpu {
namespace {

constexpr size_t kAddingGroupSize = 256;

// As Route in decoder/routing.cl writes it.
struct RoutedChoice {
  int32_t slot;
  uint32_t expert;
  uint32_t number;
};

// The CPU's part of one launch. Its vectors keep their room for the next.
class ColdWork {
 public:
  // False if the stream has failed, which its next wait will tell.
  bool Download(const Launch& launch, const SplitMoeKernel::Plan& plan) {
    const gs_tensor& x = launch.input(ops::BlockMoe::kX);
    const size_t choice_count =
        plan.on_device.tokens * plan.layer->cpu()->info(plan.layer->cold())->k;
    rows_.resize(ElementCount(x.shape));
    routed_.resize(choice_count);
    weights_.resize(choice_count);
    launch.stream()->Submit([&](DriverQueue& queue) {
      const auto fetch = [&](gs_memory source, auto& target) {
        queue.Download(source, std::span(target).size_bytes(), target.data());
      };
      fetch(x.memory, rows_);
      fetch(Advanced(launch.workspace(), plan.on_device.singles), routed_);
      fetch(Advanced(launch.workspace(), plan.on_device.weights), weights_);
    });
    launch.stream()->Settle();
    return !launch.stream()->has_failed();
  }

  // Each token's sum over its experts on the CPU, or nothing if none was chosen. It stays as it is
  // until the next call, which follows a wait.
  std::span<const float> Compute(const Launch& launch, const SplitLayer& layer) {
    const gs_expert_layer* cold = layer.cold();
    const gs_expert_layer_info& info = *layer.cpu()->info(cold);
    ListTasks(info.row_bytes / sizeof(float), info.k);
    if (tasks_.empty()) return {};
    workspace_.resize(layer.cpu()->workspace_bytes(cold, tasks_.size()));
    TraceExperts(TracerOf(launch.observer()), launch.index(), info.expert_count, [&](int64_t* ns) {
      Check(ns == nullptr ? layer.cpu()->run(cold, tasks_.data(), tasks_.size(), workspace_.data())
                          : layer.cpu()->run_timed(cold, tasks_.data(), tasks_.size(),
                                                   workspace_.data(), ns));
    });
    sums_.resize(rows_.size());
    layer.cpu()->mix(cold, choices_.data(), terms_.data(), choices_.size() / info.k, sums_.data());
    return sums_;
  }

  void Count(LiveSplit& split, const SplitMoeKernel::Plan& plan) const {
    for (const RoutedChoice& choice : routed_) {
      if (choice.expert < plan.layer->expert_count()) split.Count(plan.layer_number, choice.expert);
    }
  }

 private:
  void ListTasks(size_t hidden, size_t k) {
    zeros_.resize(hidden);
    results_.resize(routed_.size() * hidden);
    choices_.assign(routed_.size(), {});
    terms_.assign(routed_.size(), zeros_.data());
    tasks_.clear();
    for (size_t i = 0; i < routed_.size(); ++i) {
      if (routed_[i].slot >= 0) continue;
      choices_[i] = {routed_[i].expert, weights_[i]};
      terms_[i] = &results_[i * hidden];
      tasks_.push_back({&rows_[i / k * hidden], &results_[i * hidden], routed_[i].expert});
    }
  }

  std::vector<float> rows_;
  std::vector<RoutedChoice> routed_;
  std::vector<float> weights_;
  std::vector<gs_expert_choice> choices_;
  std::vector<gs_expert_task> tasks_;
  std::vector<std::byte> workspace_;
  std::vector<float> results_;
  std::vector<float> zeros_;
  std::vector<const void*> terms_;
  std::vector<float> sums_;
};

LiveSplit* LiveSplitOf(const Launch& launch) { return static_cast<LiveSplit*>(launch.context()); }

}  // namespace

SplitMoeKernel::SplitMoeKernel(Node node, gs_device* device) : experts_(node) {
  RequireSupport(SplitLayers::HotCountOf(device) < experts_.count(),
                 "no expert is left for the CPU");
}

LiveMoeKernel::LiveMoeKernel(Node node, gs_device* device) : SplitMoeKernel(node) {
  const size_t hot_count = SplitLayers::HotCountOf(device);
  RequireSupport(hot_count == SIZE_MAX || hot_count < expert_count(),
                 "no expert is left for the CPU");
}

void SplitMoeKernel::DescribeWeight(const Launch& /*launch*/, size_t input, gs_weight_form& form) {
  if (input == ops::BlockMoe::kUp || input == ops::BlockMoe::kDown) form.flags = GS_WEIGHT_DEFERRED;
}

void SplitMoeKernel::Attach(const Launch& launch) const {
  SplitLayer& layer = SplitLayers::Of(launch.device()).Add(launch, experts_);
  if (LiveSplit* live = LiveSplitOf(launch)) live->Add(*launch.device(), layer);
}

SplitMoeKernel::Plan SplitMoeKernel::Prepare(const Launch& launch, size_t& workspace_bytes) const {
  const Experts::Plan on_device = experts_.Prepare(launch, workspace_bytes);
  const size_t cold_sum = RoundUp(workspace_bytes, GS_BLOCK_ALIGNMENT);
  workspace_bytes = cold_sum + ByteSize(launch.output(0));
  const auto [layer, number] = SplitLayers::Of(launch.device()).Find(launch.index());
  return {on_device, layer, number,
          ProgramFor(launch, {"split/add.cl", "AddColdSums", kAddingGroupSize}), cold_sum};
}

void SplitMoeKernel::Run(const Launch& launch, const Plan& plan) const {
  thread_local ColdWork work;
  experts_.Run(launch, plan.on_device, plan.layer->hot());
  if (!work.Download(launch, plan)) return;
  if (LiveSplit* live = LiveSplitOf(launch)) work.Count(*live, plan);
  const std::span<const float> sums = work.Compute(launch, *plan.layer);
  if (sums.empty()) return;
  const gs_memory uploaded = Advanced(launch.workspace(), plan.cold_sum);
  launch.stream()->Submit(
      [&](DriverQueue& queue) { queue.Upload(sums.data(), sums.size_bytes(), uploaded); });
  Queue(launch, plan.add, {DivideUp(sums.size(), kAddingGroupSize)},
        {uploaded, launch.output(0), sums.size()});
}

}  // namespace gs::gpu
