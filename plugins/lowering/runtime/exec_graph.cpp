#include "runtime/exec_graph.hpp"

#include "support/topological_order.hpp"

namespace gs::lowering {

void ExecGraph::Schedule() {
  // Kernel k is item k, and its guard is item count + k.
  const size_t count = kernels.size();
  std::vector<std::vector<size_t>> predecessors(2 * count);
  for (size_t k = 0; k < count; ++k) {
    predecessors[k] = kernels[k].after;
    predecessors[count + k].push_back(k);
    for (const size_t producer : kernels[k].after) predecessors[count + producer].push_back(k);
  }
  const std::vector<size_t> order = TopologicalOrder(predecessors, [&](size_t item) {
    return item >= count ? -1 : static_cast<int>(kernels[item].last_stage);
  });
  if (order.size() < predecessors.size()) Fail(GS_INTERNAL, "the ordering edges form a cycle");

  steps.clear();
  for (const size_t item : order) {
    const Step step{item % count, item >= count};
    const KernelDef& kernel = kernels[step.kernel];
    const bool acts = step.is_guard ? kernel.release && !kernel.exported : kernel.run != nullptr;
    if (acts) steps.push_back(step);
  }
}

std::vector<Step> LoweredProgram::DeInitSteps() const {
  std::vector<Step> steps;
  for (size_t i = init.steps.size(); i-- > 0;) {
    const KernelDef& kernel = init.kernels[init.steps[i].kernel];
    if (kernel.exported && kernel.release != nullptr) steps.push_back({init.steps[i].kernel, true});
  }
  return steps;
}

}  // namespace gs::lowering
