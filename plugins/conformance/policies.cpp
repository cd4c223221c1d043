// Placement policies, on made-up problems.
#include <set>

#include "suites.hpp"

namespace gs::conformance {
namespace {

constexpr int kProblems = 24;

using Plan = std::vector<int32_t>;

struct Problem : gs_layer_problem {
  explicit Problem(Subject& subject) : gs_layer_problem{sizeof(gs_layer_problem)} {
    node_count = subject.Draw(1, 2);
    group_count = node_count == 1 ? 1 : node_count * subject.Draw(1, 2);
    rank_count = node_count * subject.Draw(2, 4);
    expert_count = rank_count * 2 * subject.Draw(1, 3);
    slots_per_rank = expert_count / rank_count + subject.Draw(0, 2);
    load_count = subject.Draw(1, 3);
    values.resize(load_count * expert_count);
    const size_t highest = subject.Draw(0, 5) * 200;  // Now and then, there is no load at all.
    for (double& value : values) value = static_cast<double>(subject.Draw(0, highest));
    loads = values.data();
    seed = subject->seed;
    subject.Note(expert_count, " experts in ", group_count, " groups, on ", rank_count,
                 " ranks of ", slots_per_rank, " slots in ", node_count, " nodes");
  }
  Problem(const Problem&) = delete;
  Problem& operator=(const Problem&) = delete;

  std::vector<double> values;
};

// Empty if the policy declines the problem.
Plan Solve(const Subject& subject, const Problem& problem) {
  const auto policy = subject.As<gs_placement_policy>();
  Plan plan(problem.rank_count * problem.slots_per_rank, -1);
  OwnedStatus failure(policy->plan(policy.self, &problem, plan.data()));
  if (failure && failure->code == GS_UNSUPPORTED) return {};
  Check(failure.release());
  return plan;
}

std::set<std::pair<size_t, int32_t>> Holdings(const Problem& problem, const Plan& plan) {
  std::set<std::pair<size_t, int32_t>> holdings;
  for (size_t i = 0; i < plan.size(); ++i) holdings.emplace(i / problem.slots_per_rank, plan[i]);
  return holdings;
}

void RequireValid(const Problem& problem, const Plan& plan) {
  const auto holdings = Holdings(problem, plan);
  std::set<size_t> experts;
  std::set<std::pair<size_t, size_t>> groups_on_nodes;
  for (const auto& [rank, id] : holdings) {
    const auto expert = static_cast<size_t>(id);
    Require(expert < problem.expert_count, "rank ", rank, " holds ", id, ", which is no expert");
    experts.insert(expert);
    groups_on_nodes.emplace(expert * problem.group_count / problem.expert_count,
                            rank * problem.node_count / problem.rank_count);
  }
  Require(holdings.size() == plan.size(), "a rank holds an expert twice");
  Require(experts.size() == problem.expert_count, "it leaves an expert out");
  Require(groups_on_nodes.size() == problem.group_count, "it splits a group between nodes");
}

void PlansByTheRules(Subject& subject) {
  int solved = 0;
  for (int i = 0; i < kProblems; ++i) {
    const Problem problem(subject);
    const Plan plan = Solve(subject, problem);
    if (plan.empty()) continue;
    RequireValid(problem, plan);
    Require(Solve(subject, problem) == plan, "the same problem gave two different plans");
    ++solved;
  }
  subject.Note(solved, " problems");
  if (solved == 0) subject.Skip("it declined every problem");
}

void KeepsToABudget(Subject& subject) {
  int solved = 0;
  for (int i = 0; i < kProblems; ++i) {
    Problem problem(subject);
    const Plan before = Solve(subject, problem);
    if (before.empty()) continue;
    std::ranges::reverse(problem.values);
    problem.current = before.data();
    problem.has_move_budget = 1;
    problem.max_moves = subject.Draw(0, 4);
    const Plan after = Solve(subject, problem);
    if (after.empty()) continue;
    RequireValid(problem, after);
    auto moves = Holdings(problem, after);
    for (const auto& held : Holdings(problem, before)) moves.erase(held);
    Require(moves.size() <= problem.max_moves, "it made ", moves.size(), " moves on a budget of ",
            problem.max_moves, "; return UNSUPPORTED if it cannot keep to one");
    ++solved;
  }
  subject.Note("");
  if (solved == 0) subject.Skip("it declines budgets of moves");
}

}  // namespace

Suite PolicySuite() {
  static constexpr gs_check kChecks[] = {
      MakeCheck<PlansByTheRules>(GS_PLACEMENT_POLICY_ID, "plans"),
      MakeCheck<KeepsToABudget>(GS_PLACEMENT_POLICY_ID, "budgets")};
  return kChecks;
}

}  // namespace gs::conformance
