// The policies and the bound on made-up problems, judged by plain loops and by brute force.
#include "policies/policies.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <functional>
#include <limits>
#include <set>

#include "gearshift/cpp/error.hpp"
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
  EXPECT_THAT(RankLoads(load, placement, 2), ElementsAre(9, 11));
  EXPECT_DOUBLE_EQ(Imbalance(load, placement, 2), 1.1);
  EXPECT_DOUBLE_EQ(Imbalance(Load{1.2e308, 0.3e308, 0.5e308}, placement, 2), 1.1);
  EXPECT_EQ(Imbalance(Load{0, 0, 0}, placement, 2), 1);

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
  if (is_valid && plan != problem.current) {
    EXPECT_LT(Imbalance(view, plan), Imbalance(view, problem.current));
  }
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
      EXPECT_LT(PlannedImbalance(problem), 1.02 * LowerBound(problem.view()));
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

// How far the search is from the optimum, over many problems.
class Gaps {
 public:
  void Add(double imbalance, double optimum) {
    EXPECT_GE(imbalance, optimum - kRounding);
    gaps_.push_back(imbalance / optimum - 1);
  }
  void ExpectSmall() const {
    const auto misses = std::ranges::count_if(gaps_, [](double gap) { return gap > 1e-4; });
    EXPECT_LE(misses, std::ssize(gaps_) / 100);
    EXPECT_LT(std::ranges::max(gaps_), 0.01);
  }

 private:
  std::vector<double> gaps_;
};

TEST(BruteForce, LiesBetweenTheBoundAndTheSearch) {
  Gaps gaps;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Problem problem = TinyProblem(random);
    const double optimum = BruteForce(problem).imbalance;
    EXPECT_LE(LowerBound(problem.view()), optimum);
    gaps.Add(PlannedImbalance(problem), optimum);
  }
  gaps.ExpectSmall();
}

TEST(BruteForce, AgreesOnWhatABudgetAllows) {
  Gaps gaps;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    Problem problem = TinyProblem(random);
    problem.current = RandomCurrent(problem, random);
    problem.max_moves = random.Below(5);
    const Optimum optimum = BruteForce(problem);
    if (optimum.fewest_moves <= problem.max_moves) {
      gaps.Add(PlannedImbalance(problem), optimum.imbalance);
      continue;
    }
    EXPECT_THAT([&] { PlanBySearch(problem.view()); },
                ThrowsMessage<Error>(HasSubstr(StrCat("takes ", optimum.fewest_moves, " move"))));
    problem.max_moves = optimum.fewest_moves;
    ExpectSoundPlan(problem, PlanBySearch);
  }
  gaps.ExpectSmall();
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
