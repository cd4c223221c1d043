// What the steps that run a model share: the engine, its options, its ranks, and the keys that all
// their results have.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "gearshift/cpp/text.hpp"
#include "gearshift/steps/job.hpp"
#include "steps/staged_load.hpp"

namespace gs::text {

// One rank's engine. Each rank has its own requests, and all meet after every step.
class RankEngine {
 public:
  RankEngine(Host host, TextEngine& engine, Ranks& ranks, StagedLoad& load);

  TextEngine& engine() const { return engine_; }
  const Json& description() const { return description_; }
  size_t rank() const { return ranks_.rank(); }

  // The completion fills up in later steps. on_piece may be called until the engine closes.
  std::shared_ptr<const Completion> Submit(const Json& request, TextEngine::Listener on_piece = {});

  gs_text_step Step();
  void StepUntilDone();

  // Serves the other ranks for a moment, while this one waits for work.
  void Idle() { Meet({}, GS_MEETING_HAS_MORE); }

  // This rank's turns among so many items.
  std::vector<size_t> ShareOf(size_t count) const;

  // Once this rank's work is over: serves the others until theirs is, and gives each rank's value.
  std::vector<Json> GatherRanks(const Json& own);

  // The same for a list with an entry for each item of the share. Gives all, in the items' order.
  Json GatherItems(const Json& own);

 private:
  bool Meet(const gs_text_step& step, uint32_t flags);

  Host host_;
  TextEngine& engine_;
  Ranks& ranks_;
  StagedLoad& load_;
  Json description_;
  bool is_recorded_;
};

// Shows people each piece's text.
TextEngine::Listener Streaming(const StepCall& call);

// The step's options for the engine and the runtime, after the defaults.
OptionList EngineOptions(const StepCall& call, OptionList defaults);

class Runner {
 public:
  explicit Runner(const StepCall& call) : call_(call), load_(call), job_(call, load_.observer()) {}

  // Every rank calls work, which ends with a gather. False if this process has nothing to show.
  bool Run(const OptionList& defaults, const std::function<void(RankEngine&)>& work);

  // Sets the keys that the steps share, and the summary, to which it adds what the options ask for.
  void Report(const std::string& summary) const;

  const Json& statistics() const { return shared_keys_.at("statistics"); }

 private:
  StepCall call_;
  StagedLoad load_;
  Job job_;
  Json shared_keys_;
};

}  // namespace gs::text
