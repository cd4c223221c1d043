#include "steps/runner.hpp"

#include <algorithm>

#include "engine/model.hpp"
#include "gearshift/cpp/stopwatch.hpp"

namespace gs::text {
namespace {

Json SumOfCounts(const std::vector<Json>& by_rank) {
  Json sums = Json::object();
  for (const Json& counts : by_rank) {
    for (const auto& item : counts.items()) {
      sums[item.key()] = sums.value(item.key(), uint64_t{0}) + item.value().get<uint64_t>();
    }
  }
  return sums;
}

}  // namespace

RankEngine::RankEngine(Host host, TextEngine& engine, Ranks& ranks, StagedLoad& load)
    : host_(host),
      engine_(engine),
      ranks_(ranks),
      load_(load),
      description_(Json::parse(engine.Describe())),
      is_recorded_(ranks.Gather(load.observer() != nullptr).front()) {}

std::shared_ptr<const Completion> RankEngine::Submit(const Json& request,
                                                     TextEngine::Listener on_piece) {
  auto completion = std::make_shared<Completion>();
  engine_.Submit(JsonText(request),
                 [completion, also = std::move(on_piece)](const gs_text_piece& piece) {
                   completion->Add(piece);
                   if (also) also(piece);
                 });
  return completion;
}

gs_text_step RankEngine::Step() {
  host_.ThrowIfCancelled();
  const gs_text_step step = engine_.Step();
  Meet(step, GS_MEETING_HAS_MORE | (step.tokens > 0 ? GS_MEETING_RAN_REQUEST : 0));
  return step;
}

void RankEngine::StepUntilDone() {
  while (Step().has_more != 0) {
  }
}

bool RankEngine::Meet(const gs_text_step& step, uint32_t flags) {
  const bool any_has_more = ranks_.Meet(flags);
  if (!is_recorded_) return any_has_more;
  std::vector<gs_text_step> steps;
  for (const Json& other : ranks_.Gather(Json::array({step.tokens, step.is_decoding}))) {
    steps.push_back({.tokens = other.at(0), .is_decoding = other.at(1)});
  }
  load_.EndStep(steps);
  return any_has_more;
}

std::vector<size_t> RankEngine::ShareOf(size_t count) const {
  std::vector<size_t> share;
  for (size_t item = ranks_.rank(); item < count; item += ranks_.count()) share.push_back(item);
  return share;
}

std::vector<Json> RankEngine::GatherRanks(const Json& own) {
  while (Meet({}, 0)) {
  }
  return ranks_.Gather(own);
}

Json RankEngine::GatherItems(const Json& own) {
  std::vector<Json> by_rank = GatherRanks(own);
  size_t count = 0;
  for (const Json& share : by_rank) count += share.size();
  Json all = Json::array();
  for (size_t item = 0; item < count; ++item) {
    Json& share = by_rank[item % by_rank.size()];
    Require(item / by_rank.size() < share.size(), "the ranks were given different requests");
    all.push_back(std::move(share[item / by_rank.size()]));
  }
  return all;
}

TextEngine::Listener Streaming(const StepCall& call) {
  return [call](const gs_text_piece& piece) {
    if (piece.text_bytes > 0) call.Stream({piece.text, piece.text_bytes});
  };
}

OptionList EngineOptions(const StepCall& call, OptionList defaults) {
  for (const char* feature : {"text.engine", "hybrid.manager"}) {
    std::ranges::move(OptionsFor(call, feature), std::back_inserter(defaults));
  }
  return defaults;
}

bool Runner::Run(const OptionList& defaults, const std::function<void(RankEngine&)>& work) {
  const std::string path =
      ResolveModel(call_.host(), call_.Text("model"), !call_.Flag("random_weights"));
  job_.Run(path, [&](const RankSetup& setup) {
    OptionList options = setup.defaults;
    options.insert(options.end(), defaults.begin(), defaults.end());
    options.emplace_back("neighbours", StrCat(setup.ranks_on_machine - 1));
    // A wrong guess would be routed like any token, and counted.
    if (call_.Has("record_load")) options.emplace_back("speculation", "0");
    const Stopwatch loading;
    const auto engine =
        std::make_shared<TextEngine>(call_.host(), setup.source, EngineOptions(call_, options));
    return [this, &work, engine, load_ms = loading.ms()](Ranks& ranks) {
      RankEngine rank(call_.host(), *engine, ranks, load_);
      work(rank);
      shared_keys_ = {{"load_ms", load_ms + job_.start_ms()},
                      {"cache", rank.description().at("cache")},
                      {"backend", rank.description().at("backend")},
                      {"cpu_nodes", rank.description().at("cpu_nodes")},
                      {"statistics", SumOfCounts(ranks.Gather(Json::parse(engine->Statistics())))}};
    };
  });
  return job_.leads();
}

void Runner::Report(const std::string& summary) const {
  SetResult(call_, shared_keys_);
  SetResult(call_, {{"expert_parallel", job_.expert_parallel()}});
  call_.SetSummary(StrCat(summary, RanksText(job_.expert_parallel()), job_.SaveProfile()));
  load_.Save();
}

}  // namespace gs::text
