#include "ranks/role.hpp"

#include <cstdlib>

#include "gearshift/steps/job.hpp"
#include "models/served_model.hpp"
#include "step/stop_signals.hpp"

namespace gs::serve {
namespace {

std::optional<size_t> NumberInEnvironment(const char* name) {
  const char* text = std::getenv(name);
  return NumberFromText<size_t>(text != nullptr ? text : "");
}

}  // namespace

Role RoleOf(const StepCall& call) {
  const std::optional<size_t> started = NumberInEnvironment("OMPI_COMM_WORLD_SIZE");
  const auto asked = static_cast<size_t>(call.Integer("ranks"));
  Require(!started || !call.Has("ranks") || asked == *started, "--ranks is ", asked,
          ", but mpirun has started ", started.value_or(0));
  if (started.value_or(asked) <= 1) {
    Require(!call.Has("placement") && !call.Has("rebalance_every"),
            "--placement and --rebalance-every need --ranks, with 2 or more");
    return Role::kAlone;
  }
  if (!started) return Role::kLauncher;
  return NumberInEnvironment("OMPI_COMM_WORLD_RANK") == 0U ? Role::kLeader : Role::kFollower;
}

std::optional<OptionList> ServerGroupOptions(const StepCall& call) {
  if (RoleOf(call) == Role::kAlone) return std::nullopt;
  OptionList options;
  if (!call.Flag("no_rebalance") && !call.Has("rebalance_every")) {
    options.emplace_back("auto_rebalance", "1");
  }
  std::ranges::move(OptionsFor(call, "distributed.expert_parallel"), std::back_inserter(options));
  return options;
}

void Follow(const StepCall& call, ServedModel& model) {
  // A signal for all ranks must leave this one at work while the leader drains.
  const StopSignals ignored;
  Job job(call, nullptr, ServerGroupOptions(call));
  job.Run(model.Locate(), [&](const RankSetup& setup) -> Job::Work {
    const std::shared_ptr<ServedModel> loaded(&model, std::mem_fn(&ServedModel::Unload));
    loaded->Load(setup);
    return [loaded](Ranks& ranks) {
      while (ranks.Meet(0)) {
      }
    };
  });
}

}  // namespace gs::serve
