#include "experts/kernel.hpp"

#include "experts/group.hpp"
#include "gearshift/deferred.h"
#include "gearshift/ops/moe/block_moe.hpp"
#include "gearshift/ops/moe/moe.hpp"

namespace gs::distributed {
namespace {

// The group owns the experts, so gears and the fallback share them, and a move rebuilds no graph.
class ExpertParallelKernel {
 public:
  struct Plan {
    size_t choice_count;
  };

  explicit ExpertParallelKernel(Node node)
      : k_(static_cast<size_t>(node.op() == "BlockMoE" ? ops::BlockMoe(node).k
                                                       : ops::Moe(node).k)) {}

  static const char* variant() { return "expert-parallel"; }

  static void Attach(const Launch& launch) { GroupOf(launch).AddLayer(launch); }

  static void DescribeWeight(const Launch& /*launch*/, size_t input, gs_weight_form& form) {
    if (input >= GS_FIRST_EXPERT_WEIGHT) form.flags = GS_WEIGHT_DEFERRED;
  }

  Plan Prepare(const Launch& launch, size_t& workspace_bytes) const {
    const size_t choice_count = ElementCount(launch.input(ops::Moe::kLogits).shape, 0, 1) * k_;
    workspace_bytes = choice_count * sizeof(gs_expert_choice);
    return {choice_count};
  }

  static void Run(const Launch& launch, const Plan& plan) {
    auto* choices = static_cast<gs_expert_choice*>(gs_memory_address(launch.workspace()));
    GroupOf(launch).RunLayer(launch, {choices, plan.choice_count});
  }

 private:
  static ExpertGroup& GroupOf(const Launch& launch) {
    return *static_cast<ExpertGroup*>(launch.context());
  }

  size_t k_;
};

void AddExpertParallelKernel(OperatorSet& set) {
  set.AddKernel<ExpertParallelKernel>("cpu", "com.microsoft", "MoE");
  set.AddKernel<ExpertParallelKernel>("cpu", "com.microsoft", "QMoE");
  set.AddKernel<ExpertParallelKernel>("cpu", "gearshift", "BlockMoE");
}

}  // namespace

const gs_operators& ExpertParallelKernels() { return OperatorTable<AddExpertParallelKernel>(); }

}  // namespace gs::distributed
