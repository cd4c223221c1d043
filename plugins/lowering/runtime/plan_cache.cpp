#include "runtime/plan_cache.hpp"

#include <algorithm>

namespace gs::lowering {
namespace {

// Small, since a search through cold entries soon costs more than preparing again.
constexpr size_t kPlanBytesPerTask = 2048;
constexpr size_t kEntryOverheadBytes = 256;

std::span<const gs_tensor* const> InputsOf(const gs_launch& launch) {
  return {launch.node->inputs, launch.node->input_count};
}

bool HasSizes(const gs_launch& launch, const int64_t* sizes) {
  for (const gs_tensor* input : InputsOf(launch)) {
    if (input == nullptr) continue;
    for (const int64_t size : input->shape) {
      if (size != *sizes++) return false;
    }
  }
  return true;
}

}  // namespace

const LaunchPlan& PlanCache::Find(const gs_launch& launch) {
  const auto hit = std::ranges::find_if(recency_, [&](uint8_t i) {
    return entries_[i].valid && HasSizes(launch, entries_[i].sizes.data());
  });
  if (hit != recency_.end()) {
    std::rotate(recency_.begin(), hit, hit + 1);
    return entries_[recency_[0]].plan;
  }

  const size_t entry_bytes = kernel_.plan_bytes + kEntryOverheadBytes;
  if (entries_.empty() || (entries_.size() + 1) * entry_bytes <= kPlanBytesPerTask) {
    entries_.emplace_back();
    recency_.push_back(static_cast<uint8_t>(recency_.size()));
  }
  std::rotate(recency_.begin(), recency_.end() - 1, recency_.end());
  Entry& entry = entries_[recency_[0]];
  entry.valid = false;
  entry.plan.Prepare(kernel_, launch);
  entry.sizes.clear();
  for (const gs_tensor* input : InputsOf(launch)) {
    if (input != nullptr)
      entry.sizes.insert(entry.sizes.end(), begin(input->shape), end(input->shape));
  }
  entry.valid = true;
  return entry.plan;
}

const LaunchPlan& PlanCache::PrepareAfresh(const gs_launch& launch) {
  entries_.resize(1);
  entries_[0].plan.Prepare(kernel_, launch);
  return entries_[0].plan;
}

}  // namespace gs::lowering
