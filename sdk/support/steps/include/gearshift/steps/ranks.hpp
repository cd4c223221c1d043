// --expert-parallel: this process as one of the ranks that share a model's experts.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gearshift/cpp/options.hpp"
#include "gearshift/expert_parallel.h"
#include "gearshift/io/step_output.hpp"

namespace gs {

// Every rank makes the same calls, as expert_parallel.h lays them out. A step that was not asked
// for ranks is the only one, and its model runs as it always does.
class Ranks {
 public:
  // Takes the group's options, or nothing to be alone.
  Ranks(Host host, const std::optional<OptionList>& options);

  bool is_group() const { return group_ != nullptr; }
  size_t rank() const { return group_ ? table_->rank(group_.get()) : 0; }
  size_t count() const { return group_ ? table_->rank_count(group_.get()) : 1; }

  // The path and the observer must outlive the source.
  gs_model_source Attach(const std::string& model, const gs_observer* observer);

  // Takes this rank's failure to load, or null. Returns that of any rank, and throws if one is
  // silent.
  OwnedStatus Start(OwnedStatus failure);

  // Takes GS_MEETING_ flags, and tells whether any rank has more to run.
  bool Meet(uint32_t flags);

  // Each rank's value, in their order.
  std::vector<Json> Gather(const Json& own);

  // Null without a group. It lasts until the next meeting.
  const gs_arrangement* arrangement() const;

  // The result's key `expert_parallel`, which is null without a group.
  Json Statistics();

  // After a failure that the other ranks know nothing of. Returns only if there are none.
  void EndOthers(const gs_status& failure);

 private:
  Feature<gs_expert_parallel> table_;
  std::shared_ptr<gs_expert_group> group_;
};

// Nothing without --expert-parallel, and then it throws if the step has another option for ranks.
std::optional<OptionList> GroupOptionsOf(const StepCall& call);

// The statistics, for people. Empty if they are null.
std::string RanksText(const Json& statistics);

}  // namespace gs
