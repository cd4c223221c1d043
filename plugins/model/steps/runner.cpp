// What infer, verify and bench share.
#include "steps/runner.hpp"

#include <unistd.h>

#include <memory>

#include "steps/cpu_share.hpp"
#include "steps/graph_options.hpp"
#include "steps/shape_recording.hpp"

namespace gs::model {

TimedRun LoadedModel::Run(std::span<const gs_tensor> inputs, bool may_repeat) {
  const TimedRun run = session_.Run(inputs);
  Meet(GS_MEETING_RAN_REQUEST | (may_repeat || has_later_request_ ? GS_MEETING_HAS_MORE : 0));
  return run;
}

void LoadedModel::Meet(uint32_t flags) {
  if (!ranks_.is_group()) return;
  any_rank_has_more_ = ranks_.Meet(flags);
  recording_.EndWindow();
}

Json LoadedModel::Deal(size_t request_count, const std::function<Json(LoadedModel&, size_t)>& run) {
  const size_t turn = ranks_.count();
  Json own = Json::array();
  for (size_t request = ranks_.rank(); request < request_count; request += turn) {
    has_later_request_ = request + turn < request_count;
    own.push_back(run(*this, request));
    own.back()["rank"] = ranks_.rank();
    recording_.EndWindow();
  }
  while (ranks_.is_group() && any_rank_has_more_) Meet(0);

  const std::vector<Json> by_rank = ranks_.Gather(own);
  Json all = Json::array();
  for (size_t request = 0; request < request_count; ++request) {
    const Json& results = by_rank[request % turn];
    Require(request / turn < results.size(), "the ranks were given different requests");
    all.push_back(results[request / turn]);
  }
  return all;
}

Runner::Runner(const StepCall& call)
    : call_(call), recording_(call), profiling_(call, recording_.observer()) {
  CheckRankOptions(call);
}

WorkDone Runner::Run(const Work& work) {
  rank_.reset();
  Ranks ranks(call_);
  rank_ = ranks.rank();
  if (!leads()) call_.SetSummary("");
  if (leads()) SetResult(call_, {{"shape_record", ShapeRecordPath(call_)}});

  WorkDone done;
  OwnedStatus refusal;
  OwnedStatus own_failure(Guard([&] { refusal = RunOnRanks(work, ranks, done); }));
  if (own_failure) ranks.EndOthers(*own_failure);
  Check(own_failure.release());
  if (leads()) Check(refusal.release());
  return done;
}

OwnedStatus Runner::RunOnRanks(const Work& work, Ranks& ranks, WorkDone& done) const {
  const size_t ranks_on_same_cpus = RanksOnSameCpus(ranks);
  OptionList options;
  std::unique_ptr<Session> session;
  size_t request_count = 0;
  OwnedStatus load_failure(Guard([&] {
    options = GraphOptions(call_, work.extra_options(), ranks_on_same_cpus);
    const gs_model_source source = ranks.Attach(work.model, profiling_.observer());
    session = std::make_unique<Session>(call_.host(), source, options);
    request_count = work.find_requests(*session);
    if (leads()) CheckShapeRecord(call_, session->inputs());
    session->Build();
  }));
  const Stopwatch packing;
  if (OwnedStatus refusal = ranks.Start(std::move(load_failure))) return refusal;
  profiling_.Start();
  done.load_ms = session->load_ms() + packing.ms();
  if (ranks.count() > 1) {
    call_.host().Log(GS_LOG_DEBUG, "rank ", ranks.rank(), " is ready: process ", getpid(),
                     ", threads ", FindOption(OptionView(options).get(), "threads"));
  }

  done.cache = session->cache_outcome();
  done.requests = LoadedModel(*session, ranks, recording_).Deal(request_count, work.run_request);
  profiling_.Gather(ranks);
  done.expert_parallel = ranks.Statistics();
  if (leads()) AddToShapeRecord(call_, session->inputs(), done.requests);
  return nullptr;
}

}  // namespace gs::model
