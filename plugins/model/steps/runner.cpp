// What infer, verify and bench share.
#include "steps/runner.hpp"

#include <memory>
#include <set>

#include "steps/graph_options.hpp"
#include "steps/shape_recording.hpp"

namespace gs::model {
namespace {

// Of the gears and of the fallback, each once.
Json CpuNodesOf(const Session& session) {
  Json nodes = Json::array();
  std::set<std::string> seen;
  const auto add = [&](gs_path path) {
    for (const Json& node : Json::parse(session.Describe(path)).value("cpu_nodes", Json::array())) {
      if (seen.insert(node.at("node")).second) nodes.push_back(node);
    }
  };
  if (session.info().gear_count > 0) add(GS_PATH_GEAR);
  if (session.info().has_dynamic != 0) add(GS_PATH_DYNAMIC);
  return nodes;
}

}  // namespace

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
    : call_(call), recording_(call), job_(call, recording_.observer()) {}

WorkDone Runner::Run(const Work& work) {
  WorkDone done;
  job_.Run(work.model, [&](const RankSetup& setup) {
    if (leads()) SetResult(call_, {{"shape_record", ShapeRecordPath(call_)}});
    OptionList options = setup.defaults;
    std::ranges::move(work.extra_options(), std::back_inserter(options));
    const auto session =
        std::make_shared<Session>(call_.host(), setup.source, GraphOptions(call_, options));
    const size_t request_count = work.find_requests(*session);
    if (leads()) CheckShapeRecord(call_, session->inputs());
    session->Build();
    return [this, &work, &done, session, request_count](Ranks& ranks) {
      done.load_ms = session->load_ms() + job_.start_ms();
      done.cache = session->cache_outcome();
      if (call_.Has("backend") || call_.Has("option")) done.cpu_nodes = CpuNodesOf(*session);
      done.requests =
          LoadedModel(*session, ranks, recording_).Deal(request_count, work.run_request);
      if (leads()) AddToShapeRecord(call_, session->inputs(), done.requests);
    };
  });
  done.expert_parallel = job_.expert_parallel();
  return done;
}

}  // namespace gs::model
