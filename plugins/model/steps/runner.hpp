// What infer, verify and bench share: a model, the options that it runs under, the recording of its
// load, and the ranks among which its requests are dealt.
#pragma once

#include <functional>
#include <string>

#include "gearshift/io/step_output.hpp"
#include "gearshift/steps/job.hpp"
#include "gearshift/steps/load_recording.hpp"
#include "steps/session.hpp"

namespace gs::model {

// A model at work on one rank.
class LoadedModel {
 public:
  LoadedModel(Session& session, Ranks& ranks, const LoadRecording& recording)
      : session_(session), ranks_(ranks), recording_(recording) {}

  const Session& session() const { return session_; }
  bool is_alone() const { return !ranks_.is_group(); }

  // Runs the model, and then serves the other ranks until they have run theirs. The time is that of
  // the run alone. may_repeat says that the request may need another run.
  TimedRun Run(std::span<const gs_tensor> inputs, bool may_repeat = false);

  // Calls run for this rank's turns among the requests. Returns all ranks' results, in order.
  Json Deal(size_t request_count, const std::function<Json(LoadedModel&, size_t)>& run);

 private:
  void Meet(uint32_t flags);

  Session& session_;
  Ranks& ranks_;
  const LoadRecording& recording_;
  bool has_later_request_ = false;
  bool any_rank_has_more_ = true;
};

// What a step wants of one model. The functions are called in this order.
struct Work {
  std::string model;
  // Options beyond the step's own.
  std::function<OptionList()> extra_options = [] { return OptionList(); };
  // Before the build, so that a mistake in a request is found early. Returns their number.
  std::function<size_t(const Session&)> find_requests;
  // Returns an object about the request.
  std::function<Json(LoadedModel&, size_t request)> run_request;
};

struct WorkDone {
  Json requests = Json::array();
  double load_ms = 0;
  gs_cache_outcome cache = GS_CACHE_OFF;
  Json expert_parallel;
  Json cpu_nodes = Json::array();
};

class Runner {
 public:
  explicit Runner(const StepCall& call);

  // On the terms of Job::Run. A rank that was refused has no results.
  WorkDone Run(const Work& work);

  bool leads() const { return job_.leads(); }
  bool has_joined() const { return job_.has_joined(); }

  // For the leader. Adds the key `store`.
  void SaveRecording() const { recording_.Save(); }

  // For the leader. Adds the key `profile`, and returns what people should see of it.
  std::string SaveProfile() const { return job_.SaveProfile(); }

 private:
  StepCall call_;
  LoadRecording recording_;
  Job job_;
};

}  // namespace gs::model
