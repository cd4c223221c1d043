#include "policies/policies.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "gearshift/cpp/error.hpp"
#include "policies/annealing.hpp"
#include "policies/arrangement.hpp"
#include "policies/bounds.hpp"
#include "policies/descent.hpp"
#include "policies/measures.hpp"
#include "policies/mending.hpp"
#include "policies/packing.hpp"

namespace gs::hotspot {
namespace {

// What tells the policies and their efforts apart. Work is for each slot of the layer.
struct Recipe {
  size_t groupings = 1;
  size_t descent_work = 0;
  size_t annealing_work = 0;

  bool searches() const { return annealing_work > 0; }
};

constexpr Recipe kGreedyRecipe{.descent_work = 1'000};
constexpr Recipe kQuickRecipe{.groupings = 3, .descent_work = 400, .annealing_work = 150};
constexpr Recipe kFullRecipe{.groupings = 12, .descent_work = 500, .annealing_work = 700};

// Bounds the memory and the time of the steps that no allowance cuts short.
void RequireWithinLimits(const gs_layer_problem& problem) {
  constexpr size_t kMaxSlots = 65'536;
  constexpr size_t kMaxRanks = 4'096;
  constexpr size_t kMaxGroups = 1'024;
  const size_t slots = problem.rank_count * problem.slots_per_rank;
  RequireSupport(problem.rank_count <= kMaxRanks && slots <= kMaxSlots, "a layer may have ",
                 kMaxRanks, " ranks and ", kMaxSlots, " slots, but this one has ",
                 problem.rank_count, " and ", slots);
  RequireSupport(problem.node_count == 1 || problem.group_count <= kMaxGroups, "a layer may have ",
                 kMaxGroups, " groups, but this one has ", problem.group_count);
}

class LayerPlanner {
 public:
  LayerPlanner(const gs_layer_problem& problem, const Recipe& recipe)
      : problem_(problem),
        recipe_(recipe),
        layer_(Layer::From(problem, 1)),
        forecast_(Forecast::From(problem)),
        context_(problem),
        current_(problem.current, problem.current != nullptr ? layer_.slot_count() : 0) {}

  SlotExperts Run() {
    context_.ThrowIfCancelled();
    groupings_ = PromisingGroupings();
    const bool has_budget = problem_.has_move_budget != 0 && problem_.max_moves < current_.size();
    const bool moves_cost = problem_.current_is_in_use != 0 && recipe_.searches();
    if (!has_budget && !moves_cost) return PlanAfresh(recipe_.annealing_work);

    const Aim aim{.seen_weight = 0.6,
                  .floor = groupings_.front().bound,
                  .max_moves = has_budget ? problem_.max_moves : SIZE_MAX};
    const Grouping nearest = NearestGrouping(layer_, current_);
    const Risk start = RiskOf(Mend(layer_, current_, nearest), aim, current_);
    if (const size_t moves = start.layout().moves(); moves > aim.max_moves) {
      Fail(GS_INVALID_ARGUMENT, "in the current placement ", FindBrokenRule(problem_, current_),
           "; mending it takes ", moves, moves == 1 ? " move" : " moves", ", but the budget is ",
           aim.max_moves);
    }
    return Renumbered(moves_cost ? MoveWhereItPays(start, nearest)
                                 : Improve(start.layout().experts(), nearest, aim, kFullHeat,
                                           2 * recipe_.annealing_work)
                                       .experts);
  }

 private:
  static constexpr double kGentleHeat = 4;
  static constexpr double kFullHeat = 20;

  // Small layers get more than their share of work, as it costs little, and huge ones less.
  size_t Work(size_t for_each_slot) const {
    return for_each_slot * std::clamp<size_t>(layer_.slot_count(), 32, 2048);
  }

  Risk RiskOf(SlotExperts experts, const Aim& aim, std::span<const int32_t> origin = {}) const {
    return {Layout(layer_, forecast_, std::move(experts), origin), aim};
  }

  std::vector<BoundedGrouping> PromisingGroupings() const {
    constexpr size_t kMaxGroupSwaps = 32;
    std::vector<Grouping> groupings = AllGroupings(layer_);
    if (groupings.empty()) {
      const GroupLoads loads(layer_);
      Grouping grouping = loads.Deal();
      do {
        context_.ThrowIfCancelled();
        groupings.push_back(grouping);
      } while (groupings.size() < kMaxGroupSwaps && loads.Improve(grouping));
    }
    std::vector<BoundedGrouping> bounded = BoundGroupings(layer_, std::move(groupings));
    bounded.resize(std::min(bounded.size(), recipe_.groupings));
    return bounded;
  }

  // One rank is as good as another, so they take the numbers that move the least.
  SlotExperts Renumbered(SlotExperts plan) const {
    return current_.empty() || layer_.place_matters() ? plan : RenumberRanks(problem_, plan);
  }

  SlotExperts PackBestGrouping(const Aim& aim) const {
    BestLayout best;
    for (const BoundedGrouping& each : groupings_) {
      best.Offer(RiskOf(PackGreedily(layer_, each.grouping), aim));
    }
    return best.experts;
  }

  SlotExperts Annealed(SlotExperts start, const Aim& aim, size_t work) {
    BestLayout best;
    Anneal(RiskOf(std::move(start), aim), 1, Work(work), context_, best);
    return Renumbered(std::move(best.experts));
  }

  // Later load may also be just like that seen. So a plan that fits it worse than EPLB's has paid
  // too much for safety, and is searched again with more weight on it.
  SlotExperts PlanAfresh(size_t work) {
    constexpr int kMostRefits = 2;
    Aim aim{.seen_weight = problem_.load_count == 1 ? 0.5 : 0, .floor = groupings_.front().bound};
    if (!recipe_.searches()) return Renumbered(PackBestGrouping(aim));
    const Grouping dealt = GroupLoads(layer_).Deal();
    const double to_match = Imbalance(problem_, PackGreedily(layer_, dealt, true)) + kLoadNoise;
    SlotExperts plan = Annealed(PackBestGrouping(aim), aim, work);
    for (int refit = 0; refit < kMostRefits && Imbalance(problem_, plan) > to_match; ++refit) {
      aim.seen_weight = refit == 0 ? 0.8 : 0.98;
      plan = Annealed(refit == 0 ? plan : PackBestGrouping(aim), aim, work / 3);
    }
    const SlotExperts plain = PackGreedily(layer_, dealt);
    for (const SlotExperts& other : {Renumbered(plain), plain}) {
      const double to_beat = std::max(to_match, Imbalance(problem_, other) + kLoadNoise);
      if (Imbalance(problem_, plan) > to_beat) plan = other;
    }
    return plan;
  }

  // A fresh plan shows what there is to gain, which sets the price of a move. A seventh of the
  // slots is tried first, and is enough after slight drift.
  SlotExperts MoveWhereItPays(const Risk& start, const Grouping& grouping) {
    // What it must gain to move all slots: a share of what there is to gain, within limits.
    constexpr double kGainPrice = 0.4;
    constexpr double kLeastPrice = 0.005;
    constexpr double kMostPrice = 0.03;
    // What the few moves may leave: of the gain, and in imbalance.
    constexpr double kMostShareLeft = 0.2;
    constexpr double kMostLeft = 0.015;

    Aim aim = start.aim();
    const SlotExperts fresh = PlanAfresh(kQuickRecipe.annealing_work);
    const double within_reach = RiskOf(fresh, aim).peak();
    const double gain = start.peak() - within_reach;
    if (gain < kLeastPrice) return start.layout().experts();
    aim.move_price = std::clamp(kGainPrice * gain, kLeastPrice, kMostPrice) /
                     static_cast<double>(layer_.slot_count());

    Aim thrifty = aim;
    thrifty.max_moves = std::min(aim.max_moves, start.layout().moves() + layer_.slot_count() / 7);
    const size_t work = recipe_.annealing_work;
    BestLayout best = Improve(start.layout().experts(), grouping, thrifty, kGentleHeat, work / 2);
    const double left = RiskOf(best.experts, aim).peak() - within_reach;
    if (left <= std::min(kMostShareLeft * gain, kMostLeft)) return best.experts;
    best = Improve(best.experts, NearestGrouping(layer_, best.experts), aim, kFullHeat, work);
    best.Offer(RiskOf(fresh, aim, current_));
    return best.experts;
  }

  // Descends, also from the groupings that a few swaps of whole groups lead to, and then anneals.
  BestLayout Improve(const SlotExperts& start, Grouping grouping, const Aim& aim, double heat,
                     size_t work) {
    constexpr size_t kMostGroupings = 3;
    BestLayout best;
    std::optional next = start;
    for (size_t i = 0; next && i < std::min(kMostGroupings, recipe_.groupings); ++i) {
      Descend(RiskOf(*next, aim, current_), Work(recipe_.descent_work), context_, best);
      next = Regroup(grouping, aim.max_moves);
    }
    Anneal(RiskOf(best.experts, aim, current_), heat, Work(work * 2 / 3), context_, best);
    Anneal(RiskOf(best.experts, aim, current_), 1, Work(work / 3), context_, best);
    return best;
  }

  // Steps to the most promising neighbour of the grouping that is within the budget, if it is
  // better.
  std::optional<SlotExperts> Regroup(Grouping& grouping, size_t max_moves) const {
    if (max_moves < layer_.group_size()) return std::nullopt;
    const double to_beat = BoundGroupings(layer_, {grouping}).front().bound;
    for (auto& [bound, other] : BoundGroupings(layer_, NeighbouringGroupings(layer_, grouping))) {
      if (bound >= to_beat) break;
      SlotExperts experts = Mend(layer_, current_, other);
      if (CountMoves(current_, experts, layer_.ranks) > max_moves) continue;
      grouping = std::move(other);
      return experts;
    }
    return std::nullopt;
  }

  const gs_layer_problem& problem_;
  const Recipe& recipe_;
  Layer layer_;  // With the mean load.
  Forecast forecast_;
  SearchContext context_;
  std::span<const int32_t> current_;
  std::vector<BoundedGrouping> groupings_;  // The least bound comes first.
};

SlotExperts PlanWith(const gs_layer_problem& problem, const Recipe& recipe) {
  RequireWithinLimits(problem);
  return LayerPlanner(problem, recipe).Run();
}

}  // namespace

SlotExperts PlanAsEplb(const gs_layer_problem& problem) {
  RequireWithinLimits(problem);
  RequireSupport(
      problem.has_move_budget == 0 ||
          problem.max_moves >= problem.rank_count * problem.slots_per_rank,
      "EPLB's method ignores the placement in use, so it cannot keep to a budget of moves");
  Layer layer = Layer::From(problem, 1);
  // Counts that are not scaled add up exactly, so ties between ranks fall as they do for EPLB.
  if (problem.load_count == 1) layer.loads.assign(problem.loads, problem.loads + layer.experts);
  return PackGreedily(layer, GroupLoads(layer).Deal(), problem.allows_duplicates != 0);
}

SlotExperts PlanGreedily(const gs_layer_problem& problem) {
  return PlanWith(problem, kGreedyRecipe);
}

SlotExperts PlanBySearch(const gs_layer_problem& problem) {
  return PlanWith(problem, problem.effort == GS_EFFORT_FULL ? kFullRecipe : kQuickRecipe);
}

}  // namespace gs::hotspot
