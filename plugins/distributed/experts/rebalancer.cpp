#include "experts/rebalancer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "experts/gathering.hpp"

namespace gs::distributed {
namespace {

constexpr size_t kRebalancesKept = 1024;

// What is left of the load after each look at it.
constexpr double kLoadMemory = 0.5;

// Two standard deviations of a rank's load over the mean, if choices fell evenly at random. A plan
// can always gain about this much on the tokens that it has seen, and nothing on the next.
double ChanceImbalance(double choices, size_t ranks) {
  return 2 * std::sqrt(static_cast<double>(ranks - 1) / choices);
}

template <typename T>
void TakeFromFirstRank(gs::Communicator& ranks, std::vector<T>& values) {
  const auto first = PartAs<T>(ranks.AllGather(std::as_bytes(std::span(values)))[0]);
  values.assign(first.begin(), first.end());
}

bool PackAlike(gs::Communicator& ranks, std::span<const MoeLayer> layers) {
  std::string own;
  for (const MoeLayer& layer : layers) own += layer.layout();
  return std::ranges::all_of(GatherTexts(ranks, own),
                             [&](const std::string& each) { return each == own; });
}

}  // namespace

Rebalancer::Rebalancer(Feature<gs_planner> planner, GroupOptions options, gs::Communicator& ranks,
                       std::span<MoeLayer> layers)
    : planner_(planner),
      options_(std::move(options)),
      ranks_(ranks),
      layers_(layers),
      ranks_pack_alike_(PackAlike(ranks, layers)) {
  for (const MoeLayer& layer : layers) loads_.emplace_back(layer.expert_count());
}

void Rebalancer::Count(size_t layer, std::span<const uint32_t> counts) {
  std::ranges::transform(loads_[layer], counts, loads_[layer].begin(), std::plus());
}

void Rebalancer::RebalanceIfDue(uint64_t requests) {
  const uint64_t periods = requests / options_.rebalance_every;
  if (std::exchange(periods_, periods) == periods) return;

  // One rank plans for all, so that they cannot come to differ. If it fails, the job goes on.
  Plans plans;
  const OwnedStatus failure(ranks_.rank() == 0 ? Guard([&] { plans = PlanAllLayers(); }) : nullptr);
  Rebalance rebalance{
      .skipped = GatherTexts(ranks_, failure ? StrCat("no plan: ", failure->message) : "")[0]};
  if (rebalance.skipped.empty()) {
    TakeFromFirstRank(ranks_, plans.outcomes);
    TakeFromFirstRank(ranks_, plans.slots);
    Apply(plans);
    rebalance = Summarize(plans.outcomes);
  }
  rebalance.after_requests = requests;
  if (history_.size() == kRebalancesKept) history_.pop_front();
  history_.push_back(std::move(rebalance));

  for (std::vector<double>& layer : loads_) {
    for (double& load : layer) load *= kLoadMemory;
  }
}

Rebalancer::Plans Rebalancer::PlanAllLayers() const {
  Plans plans;
  // One at a time, since they may differ in size.
  for (size_t layer = 0; layer < layers_.size(); ++layer) {
    const size_t count = layers_[layer].placement().slots().size();
    plans.slots.resize(plans.slots.size() + count);
    plans.outcomes.push_back(PlanLayer(layer, std::span(plans.slots).last(count)));
  }
  return plans;
}

Rebalancer::LayerOutcome Rebalancer::PlanLayer(size_t layer, std::span<int32_t> slots) const {
  const std::vector<double>& load = loads_[layer];
  const double choices = std::reduce(load.begin(), load.end());
  if (choices < 1) return {};

  const gs_expert_loads loads{.struct_size = sizeof(loads),
                              .load_count = 1,
                              .layer_count = 1,
                              .expert_count = load.size(),
                              .values = load.data()};
  const gs_placement current = layers_[layer].placement().view();
  const gs_plan_request request{
      .struct_size = sizeof(request),
      .loads = &loads,
      .rank_count = current.rank_count,
      .slots_per_rank = current.slots_per_rank,
      .current = &current,
      .max_moves = options_.max_moves.value_or(std::max(slots.size() / 4, current.rank_count)),
      .has_move_budget = 1,
      .effort = GS_EFFORT_QUICK,
      .thread_count = 1};
  gs_plan_outcome plan{.struct_size = sizeof(plan)};
  Check(planner_->plan(planner_.self, &request, slots.data(), &plan));

  Verdict verdict = Verdict::kMove;
  if (plan.worthwhile == 0) {
    verdict = Verdict::kSmallGain;
  } else if (plan.imbalance_before - plan.imbalance <
             ChanceImbalance(choices, current.rank_count)) {
    verdict = Verdict::kWithinNoise;
  }
  return {plan.imbalance_before, plan.imbalance, static_cast<uint32_t>(plan.moves), verdict};
}

void Rebalancer::Apply(const Plans& plans) {
  std::span<const int32_t> slots = plans.slots;
  for (size_t i = 0; i < layers_.size(); ++i) {
    MoeLayer& layer = layers_[i];
    const size_t count = layer.placement().slots().size();
    if (plans.outcomes[i].verdict == Verdict::kMove) {
      LayerPlacement placement(layer.expert_count(), ranks_.rank_count(), slots.first(count));
      if (ranks_pack_alike_) {
        layer.Move(std::move(placement), ranks_);
      } else {
        layer.Place(std::move(placement), ranks_.rank());
      }
    }
    slots = slots.subspan(count);
  }
}

Rebalance Rebalancer::Summarize(std::span<const LayerOutcome> outcomes) {
  const Verdict best = std::ranges::max(outcomes, {}, &LayerOutcome::verdict).verdict;
  if (best == Verdict::kIdle) return {.skipped = "no token reached an MoE node"};

  Rebalance rebalance{.imbalance_before = 0, .imbalance = 0};
  double layers = 0;
  for (const LayerOutcome& layer : outcomes) {
    if (layer.verdict == Verdict::kIdle) continue;
    const bool moved = layer.verdict == Verdict::kMove;
    const bool stayed_behind = best == Verdict::kMove && !moved;
    rebalance.imbalance_before += layer.imbalance_before;
    rebalance.imbalance += stayed_behind ? layer.imbalance_before : layer.imbalance;
    rebalance.moves += moved ? layer.moves : 0;
    ++layers;
  }
  rebalance.imbalance_before /= layers;
  rebalance.imbalance /= layers;
  if (best == Verdict::kSmallGain) rebalance.skipped = "the gain is small";
  if (best == Verdict::kWithinNoise) rebalance.skipped = "too few tokens to tell gain from chance";
  return rebalance;
}

}  // namespace gs::distributed
