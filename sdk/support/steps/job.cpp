#include "gearshift/steps/job.hpp"

#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "gearshift/cpp/stopwatch.hpp"
#include "gearshift/cpp/usable_cpus.hpp"

namespace gs {
namespace {

// With this one. Every rank calls it.
size_t CountRanksWithSame(const std::string& name, Ranks& ranks) {
  const std::vector<Json> names = ranks.Gather(name);
  return std::ranges::count(names, names[ranks.rank()]);
}

RankSetup ShareOfMachine(const StepCall& call, Ranks& ranks) {
  utsname machine{};
  uname(&machine);
  cpu_set_t cpus{};
  sched_getaffinity(0, sizeof(cpus), &cpus);
  std::string name = machine.nodename;
  RankSetup setup{.ranks_on_machine = CountRanksWithSame(name, ranks)};
  name.append(reinterpret_cast<const char*>(&cpus), sizeof(cpus));
  if (const size_t sharers = CountRanksWithSame(name, ranks); sharers > 1) {
    const OptionList options = OptionsFor(call, "hybrid.manager");
    const size_t streams = OptionalNumber<size_t>(OptionView(options).get(), "streams").value_or(1);
    setup.defaults = {{"threads", StrCat(ThreadsBesideStreams(UsableCpus() / sharers, streams))}};
  }
  return setup;
}

}  // namespace

Job::Job(const StepCall& call, const gs_observer* observer)
    : Job(call, observer, GroupOptionsOf(call)) {}

Job::Job(const StepCall& call, const gs_observer* observer, std::optional<OptionList> group_options)
    : call_(call), profiling_(call, observer), group_options_(std::move(group_options)) {}

void Job::Run(const std::string& model, const Load& load) {
  rank_.reset();
  expert_parallel_ = nullptr;
  Ranks ranks(call_.host(), group_options_);
  rank_ = ranks.rank();
  if (!leads()) call_.SetSummary("");

  OwnedStatus refusal;
  OwnedStatus own_failure(Guard([&] { refusal = RunOnRanks(model, load, ranks); }));
  if (own_failure) ranks.EndOthers(*own_failure);
  Check(own_failure.release());
  if (leads()) Check(refusal.release());
}

OwnedStatus Job::RunOnRanks(const std::string& model, const Load& load, Ranks& ranks) {
  RankSetup setup = ShareOfMachine(call_, ranks);
  Work work;
  OwnedStatus load_failure(Guard([&] {
    setup.source = ranks.Attach(model, profiling_.observer());
    work = load(setup);
  }));
  const Stopwatch packing;
  if (OwnedStatus refusal = ranks.Start(std::move(load_failure))) return refusal;
  profiling_.Start();
  start_ms_ = packing.ms();
  if (ranks.count() > 1) {
    OptionList options = setup.defaults;
    std::ranges::move(OptionsFor(call_, "hybrid.manager"), std::back_inserter(options));
    call_.host().Log(GS_LOG_DEBUG, "rank ", ranks.rank(), " is ready: process ", getpid(),
                     ", threads ", FindOption(OptionView(options).get(), "threads"));
  }

  work(ranks);
  profiling_.Gather(ranks);
  expert_parallel_ = ranks.Statistics();
  return nullptr;
}

}  // namespace gs
