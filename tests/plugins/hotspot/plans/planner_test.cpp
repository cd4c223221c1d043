// The planner's C interface, and the renumbering of ranks against trying every order.
#include "gearshift/planner.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "gearshift/cpp/expert_load.hpp"
#include "policies/arrangement.hpp"
#include "policies/measures.hpp"
#include "support/temp_dir.hpp"
#include "support/test_host.hpp"

namespace gs::hotspot {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Each rank gets different experts, unless they may repeat.
std::vector<int32_t> RandomRanks(const gs_layer_problem& problem, bool may_repeat,
                                 std::mt19937& random) {
  std::vector<int32_t> experts(problem.expert_count);
  std::iota(experts.begin(), experts.end(), 0);
  std::vector<int32_t> ranks;
  for (size_t rank = 0; rank < problem.rank_count; ++rank) {
    std::ranges::shuffle(experts, random);
    for (size_t slot = 0; slot < problem.slots_per_rank; ++slot) {
      ranks.push_back(experts[may_repeat ? random() % experts.size() : slot]);
    }
  }
  return ranks;
}

// The plan under each order of its ranks that keeps the nodes whole.
std::vector<std::vector<int32_t>> AllRenumberings(const gs_layer_problem& problem,
                                                  std::span<const int32_t> plan) {
  const size_t node_size = problem.rank_count / problem.node_count;
  std::vector<size_t> order(problem.rank_count);
  std::iota(order.begin(), order.end(), 0);
  std::vector<std::vector<int32_t>> all;
  do {
    std::vector<int32_t> renumbered;
    bool splits_a_node = false;
    for (size_t rank = 0; rank < order.size(); ++rank) {
      splits_a_node |= order[rank] / node_size != order[rank - rank % node_size] / node_size;
      const auto slots = plan.subspan(order[rank] * problem.slots_per_rank, problem.slots_per_rank);
      renumbered.insert(renumbered.end(), slots.begin(), slots.end());
    }
    if (!splits_a_node) all.push_back(renumbered);
  } while (std::ranges::next_permutation(order).found);
  return all;
}

TEST(RenumberRanks, FindsTheFewestMoves) {
  std::mt19937 random(1);
  for (int round = 0; round < 120; ++round) {
    gs_layer_problem problem{.expert_count = 4 + random() % 14,
                             .rank_count = 6,
                             .slots_per_rank = 1 + random() % 4,
                             .node_count = 1 + random() % 3};
    const std::vector<int32_t> current = RandomRanks(problem, true, random);
    const std::vector<int32_t> plan = RandomRanks(problem, false, random);
    problem.current = current.data();

    const std::vector<int32_t> chosen = RenumberRanks(problem, plan);
    const auto candidates = AllRenumberings(problem, plan);
    const auto moves = [&](const std::vector<int32_t>& to) { return CountMoves(current, to, 6); };
    ASSERT_NE(std::ranges::find(candidates, chosen), candidates.end()) << "round " << round;
    ASSERT_EQ(moves(chosen), moves(std::ranges::min(candidates, {}, moves))) << "round " << round;
  }
}

std::string MessageOf(gs_status* status) {
  const OwnedStatus owned(status);
  return owned != nullptr ? owned->message : "no error";
}

class PlannerFeature : public ::testing::Test {
 protected:
  gs_status* RunPlan() { return planner_->plan(planner_.self, &request_, plan_.data(), &outcome_); }

  gs::testing::TestHost host_;
  Feature<gs_planner> planner_ = host_.Acquire<gs_planner>("hotspot.planner", "1", GS_PLANNER_ID);
  std::vector<double> values_ = {5, 3, 1, 1, /* a layer without load */ 0, 0, 0, 0};
  gs_expert_loads loads_{sizeof(gs_expert_loads), 1, 2, 4, values_.data()};
  gs_plan_request request_{sizeof(gs_plan_request), &loads_, 2, 2};
  std::vector<int32_t> plan_ = std::vector<int32_t>(8, -1);
  gs_plan_outcome outcome_{sizeof(gs_plan_outcome)};
};

TEST_F(PlannerFeature, PlansWithZeroAsEveryDefault) {
  Check(RunPlan());
  EXPECT_DOUBLE_EQ(outcome_.imbalance_before, 8.0 / 5);
  EXPECT_DOUBLE_EQ(outcome_.imbalance, 6.0 / 5);
  EXPECT_LE(outcome_.lower_bound, outcome_.imbalance);
  EXPECT_EQ(outcome_.moves, 2);
  EXPECT_EQ(outcome_.most_moves_in_a_layer, 2);
  EXPECT_EQ(outcome_.worthwhile, 1);
  EXPECT_THAT(std::span(plan_).last(4), ElementsAre(0, 1, 2, 3));
}

TEST_F(PlannerFeature, TellsAGainOnWindowsFromChance) {
  request_.loads_are_windows = 1;
  const auto verdict_for = [&](double scale) {
    values_ = {5, 3, 1, 1, 1, 1, 3, 5};  // Two windows of one layer, whose sum is even.
    for (double& value : values_) value *= scale;
    loads_ = {sizeof(gs_expert_loads), 2, 1, 4, values_.data()};
    Check(RunPlan());
    return outcome_.verdict;
  };
  EXPECT_EQ(verdict_for(1), GS_VERDICT_CHANCE);
  EXPECT_EQ(verdict_for(1000), GS_VERDICT_WORTHWHILE);
  EXPECT_EQ(outcome_.has_held_out, 1);
  EXPECT_DOUBLE_EQ(outcome_.held_out_imbalance_before, 8.0 / 5);
  EXPECT_DOUBLE_EQ(outcome_.held_out_imbalance, 6.0 / 5);
}

TEST_F(PlannerFeature, KeepsTheCurrentPlacementWithoutMoves) {
  const Placement current{2, 2, 2, {3, 2, 1, 0, 1, 3, 2, 0}};
  const gs_placement view = current.view();
  request_.current = &view;
  request_.has_move_budget = 1;
  Check(RunPlan());
  EXPECT_EQ(plan_, current.experts);
  EXPECT_EQ(outcome_.worthwhile, 0);
}

TEST_F(PlannerFeature, RefusesBadRequestsAndLeavesTheOutputAlone) {
  request_.slots_per_rank = 1;
  EXPECT_THAT(MessageOf(RunPlan()), HasSubstr("2 ranks x 1 slots = 2 cannot hold 4 experts"));
  request_.slots_per_rank = SIZE_MAX / 2 + 3;
  EXPECT_THAT(MessageOf(RunPlan()), HasSubstr("more than the limit"));
  request_.slots_per_rank = 2;
  values_[6] = NAN;
  EXPECT_THAT(MessageOf(RunPlan()), HasSubstr("layer 1: expert 2 has the load nan"));
  std::ranges::fill(values_, 0);
  EXPECT_THAT(MessageOf(RunPlan()), HasSubstr("all zeros"));
  loads_.load_count = SIZE_MAX;
  EXPECT_THAT(MessageOf(RunPlan()), HasSubstr("cells; it may have 1 to"));
  EXPECT_THAT(plan_, ::testing::Each(-1));
}

TEST_F(PlannerFeature, ScoresWeightedLoadsAndTellsEachRank) {
  const std::vector<double> values = {6, 2, 0, 0, 3, 3, 3, 3};
  const std::vector<double> weights = {1, 3};
  const gs_expert_loads loads{sizeof(gs_expert_loads), 2, 1, 4, values.data(), weights.data()};
  const Placement placement{1, 2, 3, {0, 0, 1, 0, 2, 3}};
  const gs_placement view = placement.view();
  gs_placement_score score{sizeof(gs_placement_score)};
  std::vector<double> rank_loads(4);
  Check(planner_->score(planner_.self, &loads, &view, &score, rank_loads.data()));
  EXPECT_THAT(rank_loads, ElementsAre(6, 2, 5, 7));
  EXPECT_DOUBLE_EQ(score.imbalance, 0.25 * 6 / 4 + 0.75 * 7 / 6);
}

TEST_F(PlannerFeature, ReadsAPlacementForAModel) {
  const gs::testing::TempDir folder;
  const std::string path =
      folder.Write("map.json", R"({"physical_to_logical_map": [[0, 1, 2, 3], [3, 0, 2, 1]]})");
  Placement read;
  const auto read_for = [&](size_t experts) {
    const gs_load_shape model = LoadShape{.layers = 1, .experts = experts, .ranks = 2}.view();
    const auto take = [](void* context, const gs_placement* placement) {
      return Guard([&] { *static_cast<Placement*>(context) = Placement::From(*placement); });
    };
    return planner_->read_placement(planner_.self, path.c_str(), &model, {&read, take});
  };
  Check(read_for(4));
  EXPECT_EQ(read, (Placement{1, 2, 2, {3, 0, 2, 1}, 0, {{1}, 2}}));
  EXPECT_EQ(host_.log(), "");
  EXPECT_THAT(MessageOf(read_for(8)), HasSubstr("experts 0 to 3, but the load has 8"));
}

}  // namespace
}  // namespace gs::hotspot
