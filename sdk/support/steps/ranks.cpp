// --expert-parallel: this process as one of the ranks that share a model's experts.
#include "gearshift/steps/ranks.hpp"

#include <algorithm>
#include <span>

#include "gearshift/cpp/exit_status.hpp"
#include "gearshift/cpp/options.hpp"
#include "gearshift/steps/amounts.hpp"

namespace gs {
namespace {

constexpr std::string_view kRankOptions[] = {"placement", "rebalance_every", "max_moves",
                                             "deadline", "rank_option"};

Json StatisticsJson(const gs_expert_statistics& group) {
  Json ranks = Json::array();
  for (const gs_rank_statistics* rank : std::span(group.ranks, group.rank_count)) {
    ranks.push_back({{"requests", rank->requests},
                     {"experts_held", rank->experts_held},
                     {"rows_served", rank->rows_served},
                     {"moe_ms", rank->moe_seconds * 1000},
                     {"expert_ms", rank->expert_seconds * 1000}});
  }
  Json rebalances = Json::array();
  for (const gs_rebalance* plan : std::span(group.rebalances, group.rebalance_count)) {
    rebalances.push_back({{"after_requests", plan->after_requests},
                          {"imbalance_before", plan->imbalance_before},
                          {"imbalance", plan->imbalance},
                          {"moved_total", plan->moves},
                          {"skipped", plan->skipped != nullptr ? Json(plan->skipped) : Json()}});
  }
  return {{"transport", group.transport},
          {"layers", group.layer_count},
          {"rounds", group.rounds},
          {"ranks", ranks},
          {"rebalances", rebalances}};
}

std::string RebalancesText(const Json& rebalances) {
  if (rebalances.empty()) return "";
  size_t acted = 0;
  size_t moves = 0;
  for (const Json& plan : rebalances) {
    acted += plan.at("skipped").is_null() ? 1 : 0;
    moves += plan.at("moved_total").get<size_t>();
  }
  return StrCat("Rebalancing acted on ", acted, " of ", rebalances.size(), " plans, and moved ",
                moves, " experts.\n");
}

}  // namespace

Ranks::Ranks(Host host, const std::optional<OptionList>& options) {
  if (!options) return;
  table_ =
      host.Acquire<gs_expert_parallel>("distributed.expert_parallel", "1", GS_EXPERT_PARALLEL_ID);
  gs_expert_group* group = nullptr;
  Check(table_->create(table_.self, OptionView(*options).get(), &group));
  group_ = {group, table_->destroy};
}

gs_model_source Ranks::Attach(const std::string& model, const gs_observer* observer) {
  gs_model_source source{
      .struct_size = sizeof(source), .path = model.c_str(), .observer = observer};
  if (group_) Check(table_->attach(group_.get(), &source));
  return source;
}

OwnedStatus Ranks::Start(OwnedStatus failure) {
  if (!group_) return failure;
  OwnedStatus refusal(table_->start(group_.get(), failure.get()));
  if (refusal && refusal->code == GS_DEADLINE_EXCEEDED) Check(refusal.release());
  return refusal;
}

bool Ranks::Meet(uint32_t flags) {
  int32_t any_has_more = 0;
  if (group_) Check(table_->meet(group_.get(), flags, &any_has_more));
  return any_has_more != 0;
}

std::vector<Json> Ranks::Gather(const Json& own) {
  if (count() == 1) return std::vector<Json>(1, own);
  // Unlike JSON's text, CBOR keeps infinities, and paths that are not UTF-8.
  std::string packed;
  Json::to_cbor(own, packed);
  std::vector<std::string> texts(count());
  const auto receive = [](void* context, size_t rank, const char* text, size_t bytes) noexcept {
    static_cast<std::string*>(context)[rank].assign(text, bytes);
  };
  Check(table_->gather(group_.get(), packed.data(), packed.size(), receive, texts.data()));
  std::vector<Json> all(texts.size());
  std::ranges::transform(texts, all.begin(), [](auto& text) { return Json::from_cbor(text); });
  return all;
}

const gs_arrangement* Ranks::arrangement() const {
  const bool tells = group_ && GS_HAS(gs_expert_parallel, table_.table, arrangement);
  return tells && table_->arrangement != nullptr ? table_->arrangement(group_.get()) : nullptr;
}

Json Ranks::Statistics() {
  Json statistics;
  // NOLINTNEXTLINE(bugprone-exception-escape): the throws in nlohmann/json are unreachable.
  const auto receive = [](void* context, const gs_expert_statistics* group) noexcept {
    *static_cast<Json*>(context) = StatisticsJson(*group);
  };
  if (group_) Check(table_->statistics(group_.get(), receive, &statistics));
  return statistics;
}

void Ranks::EndOthers(const gs_status& failure) {
  if (count() == 1) return;
  table_->fail(group_.get(), ExitStatus(failure.code), failure.message);
}

std::optional<OptionList> GroupOptionsOf(const StepCall& call) {
  for (const std::string_view option : kRankOptions) {
    std::string name(option);
    if (!call.Has(name.c_str())) continue;
    std::ranges::replace(name, '_', '-');
    Require(call.Flag("expert_parallel"), "--", name, " needs --expert-parallel");
  }
  Require(!call.Has("max_moves") || call.Has("rebalance_every"),
          "--max-moves needs --rebalance-every");
  if (!call.Flag("expert_parallel")) return std::nullopt;
  return OptionsFor(call, "distributed.expert_parallel");
}

std::string RanksText(const Json& statistics) {
  if (statistics.is_null()) return "";
  Table table({">rank", ">requests", ">experts held", ">rows served", ">expert ms", ">MoE ms"});
  size_t number = 0;
  for (const Json& rank : statistics.at("ranks")) {
    table.AddRow({StrCat(number++), rank.at("requests").dump(), rank.at("experts_held").dump(),
                  rank.at("rows_served").dump(), Decimals(rank.at("expert_ms"), 3),
                  Decimals(rank.at("moe_ms"), 3)});
  }
  return StrCat(table.Text(), statistics.at("rounds").dump(),
                " rounds; transport: ", statistics.at("transport").get<std::string>(), ".\n",
                RebalancesText(statistics.at("rebalances")));
}

}  // namespace gs
