#include "policies/policies.hpp"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "gearshift/cpp/error.hpp"
#include "policies/annealing.hpp"
#include "policies/bounds.hpp"
#include "policies/descent.hpp"
#include "policies/measures.hpp"
#include "policies/mending.hpp"
#include "policies/packing.hpp"
#include "policies/pair_search.hpp"
#include "policies/swap_search.hpp"

namespace gs::hotspot {
namespace {

// What tells the policies and their efforts apart. Work is for each slot of the layer.
struct Recipe {
  double tolerance = 0;  // A plan this close to the bound is good enough.
  size_t groupings = 1;
  size_t search_work = 0;
  size_t descents = 1;
  size_t descent_work = 0;
  size_t hot_annealing_work = 0;
  size_t cool_annealing_work = 0;

  bool searches() const { return search_work > 0; }
};

constexpr Recipe kGreedyRecipe{.descent_work = 2'000};
constexpr Recipe kQuickRecipe{.tolerance = 3e-4,
                              .groupings = 3,
                              .search_work = 300,
                              .descents = 2,
                              .descent_work = 2'000,
                              .cool_annealing_work = 30};
constexpr Recipe kFullRecipe{.tolerance = 5e-5,
                             .groupings = 12,
                             .search_work = 25'000,
                             .descents = 4,
                             .descent_work = 20'000,
                             .hot_annealing_work = 1'200,
                             .cool_annealing_work = 800};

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
        layer_(Layer::From(problem)),
        context_(problem),
        current_(problem.current, problem.current != nullptr ? layer_.slot_count() : 0),
        max_moves_(problem.has_move_budget != 0 ? problem.max_moves : kNoBudget) {}

  SlotExperts Run() {
    RequireWithinLimits(problem_);
    context_.ThrowIfCancelled();
    if (!current_.empty()) {
      const Grouping nearest = NearestGrouping(layer_, current_);
      plan_ = Mend(layer_, current_, nearest);
      const size_t moves = CountMoves(current_, plan_, layer_.ranks);
      if (moves > max_moves_) {
        Fail(GS_INVALID_ARGUMENT, "in the current placement ", FindBrokenRule(problem_, current_),
             "; mending it takes ", moves, moves == 1 ? " move" : " moves", ", but the budget is ",
             max_moves_);
      }
      if (problem_.has_move_budget != 0) Offer(PlanWithinBudget(nearest));
    }
    if (max_moves_ >= layer_.slot_count()) Offer(PlanAfresh());
    return std::move(plan_);
  }

 private:
  static constexpr size_t kNoBudget = std::numeric_limits<size_t>::max();
  static constexpr size_t kMaxGroupSwaps = 32;

  // Judges by the problem's own loads, since the layer's may be merged.
  void Offer(SlotExperts plan) {
    if (plan_.empty() || Imbalance(problem_, plan) < Imbalance(problem_, plan_) - kLoadNoise) {
      plan_ = std::move(plan);
    }
  }

  // Small layers get more than their share of work, as it costs little, and huge ones less.
  Allowance Allow(size_t work_per_slot, double bound) const {
    const size_t slots = std::clamp<size_t>(layer_.slot_count(), 64, 2048);
    return {work_per_slot * slots, bound * (1 + recipe_.tolerance)};
  }

  // For the searches that judge each step under every load.
  Allowance AllowForAllLoads(size_t work_per_slot, double bound) const {
    return Allow(work_per_slot * 8 / (7 + layer_.load_count()), bound);
  }

  std::vector<BoundedGrouping> PromisingGroupings() const {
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

  SlotExperts PlanNode(const Layer& node, const Allowance& allowance) {
    if (!recipe_.searches()) return PackGreedily(node);
    return (node.slots == 2 ? SearchPairs : SearchSwaps)(node, allowance, context_);
  }

  // Plans each node by itself, for the mean load.
  Layout PlanNodes(const Grouping& grouping, Allowance allowance) {
    const Layer mean = layer_.Averaged();
    const size_t size = layer_.group_size();
    allowance.work /= layer_.nodes;
    SlotExperts experts;
    for (size_t node = 0; node < layer_.nodes; ++node) {
      const auto groups = GroupsOn(layer_, grouping, node);
      for (const int32_t local : PlanNode(mean.Node(groups), allowance)) {
        experts.push_back(static_cast<int32_t>(groups[local / size] * size + local % size));
      }
    }
    return {layer_, std::move(experts)};
  }

  SlotExperts PlanAfresh() {
    const std::vector<BoundedGrouping> candidates = PromisingGroupings();
    const bool is_single = layer_.load_count() == 1;
    BestLayout best;
    for (size_t i = 0; i < candidates.size(); ++i) {
      const auto& [bound, grouping] = candidates[i];
      // Under several loads, the plan for their mean is only a start.
      const size_t work = is_single ? recipe_.search_work : recipe_.search_work / 16;
      const Allowance allowance = Allow(work / (i + 1), bound);
      if (best.imbalance <= allowance.target) break;
      const Layout layout = PlanNodes(grouping, allowance);
      best.Offer(layout);
      if (!is_single && recipe_.searches()) DescendFrom(layout, 1, bound, best);
    }
    if (!is_single) Refine({}, candidates.front().bound, best);
    return best.experts;
  }

  // Also tries the groupings that a few swaps of whole groups lead to, as far as the budget
  // reaches.
  SlotExperts PlanWithinBudget(const Grouping& nearest) {
    const double bound = LowerBound(problem_);
    BestLayout best;
    std::vector<Grouping> tried{nearest};
    for (std::optional start = Layout(layer_, plan_, current_); start;
         start = Regroup(tried, best.imbalance)) {
      best.Offer(*start);
      DescendFrom(*start, recipe_.descents, bound, best);
    }
    Refine(current_, bound, best);
    return best.experts;
  }

  // Mends towards the most promising new neighbour of the last grouping that is within the budget.
  std::optional<Layout> Regroup(std::vector<Grouping>& tried, double to_beat) const {
    if (tried.size() == recipe_.groupings || max_moves_ < layer_.group_size()) return std::nullopt;
    for (const auto& [bound, grouping] :
         BoundGroupings(layer_, NeighbouringGroupings(layer_, tried.back()))) {
      if (bound >= to_beat) break;
      if (std::ranges::find(tried, grouping) != tried.end()) continue;
      Layout layout(layer_, Mend(layer_, current_, grouping), current_);
      if (layout.moves() > max_moves_) continue;
      tried.push_back(grouping);
      return layout;
    }
    return std::nullopt;
  }

  // The first descent presses every rank towards the mean. That shows what peak is within reach, so
  // the later ones spend their moves on ever fewer ranks near or above it.
  void DescendFrom(const Layout& start, size_t descents, double bound, BestLayout& best) {
    const Allowance allowance = AllowForAllLoads(recipe_.descent_work, bound);
    Pressure pressure(layer_);
    Descend(start, pressure, max_moves_, allowance, context_, best);
    double breadth = static_cast<double>(layer_.ranks) / 25;
    for (size_t descent = 1; descent < descents; ++descent, breadth /= 2) {
      pressure.CutOff(Layout(layer_, best.experts), breadth * (best.imbalance - 1));
      Descend(start, pressure, max_moves_, allowance, context_, best);
    }
  }

  // Anneals, and then presses on the busiest ranks alone.
  void Refine(std::span<const int32_t> origin, double bound, BestLayout& best) {
    if (!recipe_.searches() || max_moves_ == 0) return;
    for (const auto& [heat, work] : {std::pair(1.0, recipe_.hot_annealing_work),
                                     std::pair(0.1, recipe_.cool_annealing_work)}) {
      Anneal(layer_, origin, max_moves_, heat, AllowForAllLoads(work, bound), context_, best);
    }
    const Layout layout(layer_, best.experts, origin);
    Pressure pressure(layer_);
    pressure.CutOff(layout, (best.imbalance - 1) / 5);
    Descend(layout, pressure, max_moves_, AllowForAllLoads(recipe_.descent_work, bound), context_,
            best);
  }

  const gs_layer_problem& problem_;
  const Recipe& recipe_;
  Layer layer_;
  SearchContext context_;
  std::span<const int32_t> current_;
  size_t max_moves_;
  SlotExperts plan_;
};

}  // namespace

SlotExperts PlanGreedily(const gs_layer_problem& problem) {
  return LayerPlanner(problem, kGreedyRecipe).Run();
}

SlotExperts PlanBySearch(const gs_layer_problem& problem) {
  return LayerPlanner(problem, problem.effort == GS_EFFORT_FULL ? kFullRecipe : kQuickRecipe).Run();
}

}  // namespace gs::hotspot
