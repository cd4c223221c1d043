// A step's work on a model, on one rank or on several, and under a profile if one is asked for. The
// step's manifest includes the option sets "ranks", "profiling" and "device".
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "gearshift/cpp/options.hpp"
#include "gearshift/steps/profiling.hpp"
#include "gearshift/steps/ranks.hpp"

namespace gs {

// What a rank opens its model with.
struct RankSetup {
  gs_model_source source;
  OptionList defaults;      // The graph manager's, to go before the step's own.
  size_t ranks_on_machine;  // With this one.
};

class Job {
 public:
  // Owns the built model. It ends only once no rank has more to run.
  using Work = std::function<void(Ranks&)>;
  using Load = std::function<Work(const RankSetup&)>;

  // The observer, which may be null, hears of the routing, and outlives the job.
  Job(const StepCall& call, const gs_observer* observer);

  // For a step that knows better than its flags whether it has ranks. See Ranks.
  Job(const StepCall& call, const gs_observer* observer, std::optional<OptionList> group_options);

  // A failure to load, on any rank, is thrown on the leader, and the others return without working.
  // A later failure of one among several ranks ends all of their processes.
  void Run(const std::string& model, const Load& load);

  // Whether this process is alone or rank 0. The others have nothing to show.
  bool leads() const { return rank_ == 0; }

  // False if Run failed before this process had a rank, and so before it looked at the model.
  bool has_joined() const { return rank_.has_value(); }

  // Of the last Run: the time in which the ranks packed their experts, and Ranks::Statistics.
  double start_ms() const { return start_ms_; }
  const Json& expert_parallel() const { return expert_parallel_; }

  // For the leader. Adds the key `profile`, and returns what people should see of it.
  std::string SaveProfile() const { return profiling_.Save(); }

 private:
  // Returns a failure that all ranks share, and throws one that is this rank's alone.
  OwnedStatus RunOnRanks(const std::string& model, const Load& load, Ranks& ranks);

  StepCall call_;
  Profiling profiling_;
  std::optional<OptionList> group_options_;
  std::optional<size_t> rank_;
  double start_ms_ = 0;
  Json expert_parallel_;
};

}  // namespace gs
