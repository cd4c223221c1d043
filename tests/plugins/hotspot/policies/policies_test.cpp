// The policies and the bound on made-up problems, judged by plain loops and by brute force.
#include "policies/policies.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <functional>
#include <limits>
#include <set>

#include "gearshift/cpp/error.hpp"
#include "policies/annealing.hpp"
#include "policies/bounds.hpp"
#include "policies/measures.hpp"
#include "problems.hpp"

namespace gs::hotspot::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr double kRounding = 1e-9;

Load AwkwardLoad(size_t experts, Random& random) {
  Load load = SkewedLoad(experts, random);
  const size_t kind = random.Below(8);
  for (double& count : load) {
    if (kind == 0) count = 0;
    if (kind == 1) count = 7;
    if (kind == 2) count = static_cast<double>(random.Below(3));
    if (kind == 3 && !random.OneIn(4)) count = 0;
  }
  if (kind == 4) load[random.Below(experts)] = 1e12;
  return load;
}

// Any solvable problem within these sizes.
Problem RandomProblem(Random& random, size_t most_nodes, size_t most_ranks, size_t most_slots) {
  Problem problem;
  Shape& shape = problem.shape;
  size_t node_experts = 0;
  do {
    shape.nodes = random.OneIn(2) ? 1 : 1 + random.Below(most_nodes);
    shape.ranks = shape.nodes * (1 + random.Below(most_ranks / shape.nodes));
    shape.slots = 1 + random.Below(most_slots);
    shape.groups = shape.nodes * (1 + random.Below(4));
    const size_t node_slots = problem.slot_count() / shape.nodes;
    node_experts = node_slots - random.Below(node_slots - shape.slots + 1);
    problem.experts = node_experts * shape.nodes;
  } while (problem.experts % shape.groups != 0);

  const size_t loads = random.OneIn(2) ? 1 : 1 + random.Below(random.OneIn(8) ? 50 : 3);
  for (size_t i = 0; i < loads; ++i) {
    const Load load = AwkwardLoad(problem.experts, random);
    problem.loads.insert(problem.loads.end(), load.begin(), load.end());
    problem.weights.push_back(static_cast<double>(random.Below(5)));
  }
  if (random.OneIn(2)) problem.weights.clear();
  problem.seed = random.Next();
  problem.dispatch = static_cast<gs_dispatch_rule>(random.Below(3));
  if (shape.nodes == 1 && shape.ranks % 2 == 0) problem.flat_nodes = 2;
  return problem;
}

// Valid for other loads, or with a few slots overwritten, or with all.
SlotExperts RandomCurrent(Problem problem, Random& random) {
  problem.loads = SkewedLoad(problem.experts, random);
  problem.weights.clear();
  SlotExperts current = PlanGreedily(problem.view());
  const size_t damage = random.Pick(std::vector<size_t>{0, 2, 4 * current.size()});
  for (size_t i = 0; i < damage; ++i) {
    current[random.Below(current.size())] = static_cast<int32_t>(random.Below(problem.experts));
  }
  return current;
}

// The rules, written apart from the code under test.
bool ObeysRules(const Problem& problem, const SlotExperts& plan) {
  const Shape& shape = problem.shape;
  std::set<std::pair<size_t, int32_t>> on_ranks;
  std::vector<std::set<size_t>> groups(shape.nodes);
  for (size_t slot = 0; slot < plan.size(); ++slot) {
    on_ranks.emplace(slot / shape.slots, plan[slot]);
    groups[slot * shape.nodes / plan.size()].insert(plan[slot] * shape.groups / problem.experts);
  }
  const std::set<int32_t> held(plan.begin(), plan.end());
  return on_ranks.size() == problem.slot_count() && held.size() == problem.experts &&
         *held.begin() == 0 && std::cmp_less(*held.rbegin(), problem.experts) &&
         std::ranges::all_of(
             groups, [&](const auto& node) { return node.size() == shape.groups / shape.nodes; });
}

// Up to the order of the slots on a rank.
void ForEachValidPlan(const Problem& problem,
                      const std::function<void(const SlotExperts&)>& visit) {
  std::vector<unsigned> choices;
  for (unsigned set = 0; set < 1U << problem.experts; ++set) {
    if (std::cmp_equal(std::popcount(set), problem.shape.slots)) choices.push_back(set);
  }
  SlotExperts plan;
  const std::function<void(unsigned)> extend = [&](unsigned held) {
    if (problem.experts - std::popcount(held) > problem.slot_count() - plan.size()) return;
    if (plan.size() == problem.slot_count()) {
      if (problem.shape.nodes == 1 || ObeysRules(problem, plan)) visit(plan);
      return;
    }
    for (const unsigned set : choices) {
      for (unsigned rest = set; rest != 0; rest &= rest - 1) plan.push_back(std::countr_zero(rest));
      extend(held | set);
      plan.resize(plan.size() - problem.shape.slots);
    }
  };
  extend(0);
}

struct Optimum {
  double imbalance = std::numeric_limits<double>::infinity();  // Within the budget.
  size_t fewest_moves = std::numeric_limits<size_t>::max();
};

Optimum BruteForce(const Problem& problem) {
  const gs_layer_problem view = problem.view();
  Optimum optimum;
  ForEachValidPlan(problem, [&](const SlotExperts& plan) {
    const size_t moves =
        problem.max_moves ? CountMoves(problem.current, plan, problem.shape.ranks) : 0;
    optimum.fewest_moves = std::min(optimum.fewest_moves, moves);
    if (moves > problem.max_moves.value_or(0)) return;
    optimum.imbalance = std::min(optimum.imbalance, Imbalance(view, plan));
  });
  return optimum;
}

Problem TinyProblem(Random& random) {
  while (true) {
    Problem problem = RandomProblem(random, 2, 4, 3);
    problem.effort = GS_EFFORT_FULL;
    const size_t most_experts = problem.slot_count() > 9 ? 5 : 8;
    if (problem.experts > 2 && problem.experts <= most_experts) return problem;
  }
}

double PlannedImbalance(const Problem& problem) {
  return Imbalance(problem.view(), PlanBySearch(problem.view()));
}

TEST(Measures, SplitLoadAmongReplicas) {
  const Load load{12, 3, 5};
  const SlotExperts placement{0, 1, 0, 2};
  const SlotParts parts(placement, 2, {});
  EXPECT_THAT(parts.RankLoads(load), ElementsAre(9, 11));
  EXPECT_DOUBLE_EQ(parts.Imbalance(load), 1.1);
  EXPECT_DOUBLE_EQ(parts.Imbalance(Load{1.2e308, 0.3e308, 0.5e308}), 1.1);
  EXPECT_EQ(parts.Imbalance(Load{0, 0, 0}), 1);

  const Problem several{3, {2, 2}, {12, 3, 5, 0, 0, 0, 0, 1, 0}, GS_EFFORT_QUICK, {3, 9, 1}};
  EXPECT_DOUBLE_EQ(Imbalance(several.view(), placement), (3 * 1.1 + 2) / 4);
}

TEST(Measures, CountOnlyNewPairsAsMoves) {
  EXPECT_EQ(CountMoves(SlotExperts{0, 1, 2, 3}, SlotExperts{1, 0, 3, 2}, 2), 0);
  EXPECT_EQ(CountMoves(SlotExperts{0, 1, 2, 3}, SlotExperts{0, 2, 1, 3}, 2), 2);
  EXPECT_EQ(CountMoves(SlotExperts{0, 0, 1, 2}, SlotExperts{0, 1, 1, 2}, 2), 1);
}

// Checks all that a policy promises about one problem.
void ExpectSoundPlan(const Problem& problem, SlotExperts (*policy)(const gs_layer_problem&)) {
  const gs_layer_problem view = problem.view();
  const SlotExperts plan = policy(view);
  ASSERT_TRUE(ObeysRules(problem, plan));
  EXPECT_EQ(policy(view), plan);
  EXPECT_LE(LowerBound(view), Imbalance(view, plan));
  if (problem.current.empty()) return;
  EXPECT_LE(CountMoves(problem.current, plan, view.rank_count),
            problem.max_moves.value_or(plan.size()));
  const bool is_valid = ObeysRules(problem, problem.current);
  EXPECT_EQ(FindBrokenRule(view, problem.current).empty(), is_valid);
}

TEST(Policies, GiveSoundPlansForAnyProblem) {
  for (uint64_t seed = 0; seed < 600; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Problem problem = RandomProblem(random, 4, 12, 6);
    if (random.OneIn(50)) problem.effort = GS_EFFORT_FULL;
    if (!random.OneIn(3)) problem.current = RandomCurrent(problem, random);
    if (!problem.current.empty() && !random.OneIn(3)) {
      const bool is_valid = ObeysRules(problem, problem.current);
      problem.max_moves = is_valid ? random.Below(problem.slot_count()) : problem.slot_count();
    }
    problem.current_is_in_use = !problem.current.empty() && random.OneIn(2);
    ExpectSoundPlan(problem, PlanGreedily);
    ExpectSoundPlan(problem, PlanBySearch);
  }
}

TEST(Policies, PlanLargeLayers) {
  Random random(1);
  for (const Shape& shape : {Shape{320, 4}, Shape{640, 2}, Shape{1280, 1}, Shape{2, 1000},
                             Shape{320, 4, 8, 64}, Shape{256, 5, 32, 1024}}) {
    SCOPED_TRACE(shape.ranks);
    Problem problem{1024, shape, SkewedLoad(1024, random)};
    ExpectSoundPlan(problem, PlanBySearch);
    if (shape.slots > 2) {
      EXPECT_LT(PlannedImbalance(problem),
                Imbalance(problem.view(), PlanAsEplb(problem.view())) + kRounding);
    }
    problem.current = PlanGreedily(problem.view());
    problem.loads = SkewedLoad(1024, random);
    problem.max_moves = 128;
    ExpectSoundPlan(problem, PlanBySearch);
  }
}

TEST(Policies, RefuseLayersBeyondTheirLimits) {
  const Problem problem{2, {5000, 1}, {1, 2}};
  EXPECT_THAT([&] { PlanBySearch(problem.view()); },
              ThrowsMessage<Error>(HasSubstr("this one has 5000")));
}

TEST(Policies, PutAVeryHotExpertOnEveryRank) {
  Problem problem{8, {4, 4}, {1, 1, 1e9, 1, 1, 1, 1, 1}};
  EXPECT_EQ(std::ranges::count(PlanGreedily(problem.view()), 2), 4);
  EXPECT_EQ(std::ranges::count(PlanBySearch(problem.view()), 2), 4);
}

TEST(Policies, StopWhenCancelled) {
  Random random(2);
  Problem problem{256, {64, 5}, SkewedLoad(256, random), GS_EFFORT_FULL};
  for (int round = 0; round < 2; ++round) {
    int calls = 0;
    gs_layer_problem view = problem.view();
    view.is_cancelled = [](void* count) -> int32_t { return ++*static_cast<int*>(count) == 20; };
    view.cancel_context = &calls;
    const OwnedStatus status(Guard([&] { PlanBySearch(view); }));
    ASSERT_NE(status, nullptr);
    EXPECT_EQ(status->code, GS_CANCELLED);
    problem.StartContiguous(32);
  }
}

TEST(BruteForce, NeverBeatsTheBound) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Problem problem = TinyProblem(random);
    EXPECT_LE(LowerBound(problem.view()), BruteForce(problem).imbalance);
  }
}

TEST(BruteForce, SeldomFindsLessRiskThanAnnealing) {
  int misses = 0;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Random random(seed);
    Problem problem = TinyProblem(random);
    problem.shape.nodes = 1;
    const gs_layer_problem view = problem.view();
    if (problem.flat_nodes == 1 && problem.experts > 6) continue;  // Too many plans.
    const Layer layer = Layer::From(view, 1);
    const Forecast forecast = Forecast::From(view);
    const auto risk_of = [&](const SlotExperts& plan) { return Risk({layer, forecast, plan}, {}); };
    BestLayout optimum;
    ForEachValidPlan(problem, [&](const SlotExperts& plan) { optimum.Offer(risk_of(plan)); });
    BestLayout found;
    SearchContext context(view);
    Anneal(risk_of(PlanAsEplb(view)), 1, 20'000, context, found);
    EXPECT_GE(found.cost, optimum.cost - 1e-3) << seed;
    if (found.cost > 1.01 * optimum.cost) ++misses;
  }
  EXPECT_LE(misses, 2);
}

TEST(BruteForce, AgreesOnTheMovesThatMendingTakes) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Problem problem = TinyProblem(random);
    problem.current = RandomCurrent(problem, random);
    problem.max_moves = random.Below(5);
    const Optimum optimum = BruteForce(problem);
    if (optimum.fewest_moves <= problem.max_moves) continue;
    EXPECT_THAT([&] { PlanBySearch(problem.view()); },
                ThrowsMessage<Error>(HasSubstr(StrCat("takes ", optimum.fewest_moves, " move"))));
    problem.max_moves = optimum.fewest_moves;
    ExpectSoundPlan(problem, PlanBySearch);
  }
}

// The ranks' loads are updated change by change, and must come to what a fresh count gives.
TEST(Layouts, KeepTheirLoadsThroughAnyChanges) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Problem problem = RandomProblem(random, 1, 12, 6);
    if (problem.dispatch == GS_DISPATCH_MODULO) problem.dispatch = GS_DISPATCH_NEAREST;
    const gs_layer_problem view = problem.view();
    const Layer layer = Layer::From(view, 1);
    const Forecast forecast = Forecast::From(view);
    const SlotExperts start = PlanAsEplb(view);
    Layout layout(layer, forecast, start, start);
    for (int i = 0; i < 100; ++i) {
      const Change change{random.Below(start.size()), random.Pick(start),
                          random.Below(start.size())};
      if (layout.Allows(change)) layout.Apply(change);
    }
    ASSERT_TRUE(ObeysRules(problem, layout.experts()));
    EXPECT_EQ(layout.moves(), CountMoves(start, layout.experts(), layer.ranks));
    const Load loads =
        SlotParts(layout.experts(), layer.ranks, layer.dispatch).RankLoads(layer.loads);
    for (size_t rank = 0; rank < layer.ranks; ++rank)
      EXPECT_NEAR(layout.LoadOn(rank).mean, loads[rank], 1e-4);
  }
}

// Each window mixes a few topics in its own proportions, which their sum hides.
TEST(SeveralLoads, HoldUpBetterOnAWindowHeldBackThanTheirSum) {
  constexpr size_t kExperts = 128;
  Random random(3);
  const std::vector<Load> topics{SkewedLoad(kExperts, random), SkewedLoad(kExperts, random),
                                 SkewedLoad(kExperts, random)};
  const auto window = [&] {
    Load load(kExperts);
    for (const Load& topic : topics) {
      const auto part = static_cast<double>(1 + random.Below(100));
      for (size_t expert = 0; expert < kExperts; ++expert) load[expert] += part * topic[expert];
    }
    return load;
  };
  Problem apart{kExperts, {16, 9}};
  Problem summed{kExperts, {16, 9}, Load(kExperts)};
  Problem held_back = apart;
  for (int i = 0; i < 8; ++i) {
    const Load load = window();
    apart.loads.insert(apart.loads.end(), load.begin(), load.end());
    std::ranges::transform(summed.loads, load, summed.loads.begin(), std::plus());
    std::ranges::copy(window(), std::back_inserter(held_back.loads));
  }
  const auto excess = [&](const Problem& problem) {
    return Imbalance(held_back.view(), PlanBySearch(problem.view())) - 1;
  };
  EXPECT_LT(excess(apart), excess(summed) / 4);
}

}  // namespace
}  // namespace gs::hotspot::test
