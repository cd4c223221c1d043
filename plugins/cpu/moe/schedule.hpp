// Takes rows through their experts. They are grouped by expert, so that its weights are fetched
// once for many of them, and the groups are shared among the threads.
#pragma once

#include <atomic>
#include <numeric>
#include <span>

#include "gearshift/cpp/tracing.hpp"
#include "moe/layer.hpp"

namespace gs::cpu {

// Where an array lies in a workspace.
template <typename T>
class WorkspaceArray {
 public:
  WorkspaceArray(WorkspaceLayout& layout, size_t count)
      : offset_(layout.Add(DivideUp(count * sizeof(T), sizeof(float)))), count_(count) {}

  std::span<T> In(float* workspace) const {
    return {reinterpret_cast<T*>(workspace + offset_), count_};
  }

 private:
  size_t offset_;
  size_t count_;
};

// Plain data, and quick to make. Its arrays have room for any routing.
class ExpertSchedule {
 public:
  // No expert gets more than most_each of the tasks.
  ExpertSchedule(const Device& device, const MoeLayer& layer, size_t task_count, size_t most_each,
                 WorkspaceLayout& layout);

  // A stable counting sort. expert_of(i) is the expert of task i, and task_at(i, place) makes that
  // task once its place in the order is known. Returns how many each expert has.
  template <typename ExpertOf, typename TaskAt>
  std::span<const uint32_t> Group(float* workspace, const ExpertOf& expert_of,
                                  const TaskAt& task_at) const {
    const std::span counts = counts_.In(workspace);
    const std::span starts = starts_.In(workspace);
    const std::span tasks = tasks_.In(workspace);
    std::ranges::fill(counts, 0);
    for (size_t i = 0; i < tasks.size(); ++i) ++counts[expert_of(i)];
    // Each group fills from its end, which leaves its start behind.
    std::inclusive_scan(counts.begin(), counts.end(), starts.begin());
    for (size_t i = tasks.size(); i-- > 0;) {
      const size_t place = --starts[expert_of(i)];
      tasks[place] = task_at(i, place);
    }
    return counts;
  }

  // After Group. weights_of(expert) gives its ExpertWeights. Unless expert_ns is null, each expert
  // has its share of the time added there: a batch on one thread of two counts half.
  template <typename WeightsOf>
  void Run(Device& device, float* workspace, const WeightsOf& weights_of,
           int64_t* expert_ns) const {
    const auto run = [&](Batch batch, size_t thread, size_t threads) {
      const size_t expert = batch.front().expert;
      const int64_t begin = expert_ns != nullptr ? NowNs() : 0;
      form_.Run(device, threads, weights_of(expert), batch,
                &scratch_.In(workspace)[thread * form_.ScratchCount(batch_rows_)]);
      if (expert_ns == nullptr) return;
      std::atomic_ref(expert_ns[expert]) +=
          (NowNs() - begin) / static_cast<int64_t>(threads_ / threads);
    };
    // Threads take whole batches while there is one for each, and then share each one that is left.
    const std::span<const Batch> batches = CutIntoBatches(workspace);
    const size_t whole = batches.size() / threads_ * threads_;
    device.ParallelForIf(threads_ > 1 && whole > 0, whole,
                         [&](size_t index, size_t thread) { run(batches[index], thread, 1); });
    for (const Batch batch : batches.subspan(whole)) run(batch, 0, threads_);
  }

 private:
  // Rows that pass through their expert together.
  using Batch = std::span<const gs_expert_task>;

  // Cuts each group into nearly equal parts.
  std::span<const Batch> CutIntoBatches(float* workspace) const;

  ExpertForm form_;
  size_t batch_rows_;  // The most in one batch.
  size_t threads_;
  WorkspaceArray<uint32_t> counts_;
  WorkspaceArray<uint32_t> starts_;
  WorkspaceArray<gs_expert_task> tasks_;
  WorkspaceArray<Batch> batches_;
  WorkspaceArray<float> scratch_;  // One batch's for each thread.
};

}  // namespace gs::cpu
