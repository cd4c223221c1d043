// One task's launch plans for the input shapes that it has seen lately.
#pragma once

#include <cstdint>
#include <vector>

#include "target/target.hpp"

namespace gs::lowering {

// Least recently used first out, and bounded in bytes. Once full, it no longer allocates.
class PlanCache {
 public:
  explicit PlanCache(const gs_kernel& kernel) : kernel_(kernel) {}

  // Valid until the next call.
  const LaunchPlan& Find(const gs_launch& launch);

  // For a plan that depends on the elements of an input, and so cannot be found by shapes.
  const LaunchPlan& PrepareAfresh(const gs_launch& launch);

 private:
  struct Entry {
    std::vector<int64_t> sizes;  // Of all inputs, end to end. Ranks never change.
    bool valid = false;
    LaunchPlan plan;
  };

  const gs_kernel& kernel_;
  std::vector<Entry> entries_;
  std::vector<uint8_t> recency_;  // Indices of entries, latest first.
};

}  // namespace gs::lowering
