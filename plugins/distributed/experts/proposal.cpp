#include "experts/proposal.hpp"

#include <algorithm>
#include <map>

namespace gs::distributed {
namespace {

// Layers of one size, which the planner takes together, so that their evidence adds up.
struct LikeLayers {
  std::vector<size_t> numbers;
  std::vector<int32_t> slots;  // As planned.
  gs_plan_outcome outcome{.struct_size = sizeof(gs_plan_outcome)};

  bool moves() const { return outcome.worthwhile != 0 && outcome.moves > 0; }
};

std::vector<LikeLayers> LoadedLayers(const PlanQuestion& question) {
  std::map<size_t, LikeLayers> by_size;
  for (size_t layer = 0; layer < question.placements.size(); ++layer) {
    const auto has_load = [&](const LoadWindows::Window& window) {
      return std::ranges::max(question.windows.LayerOf(window, layer)) > 0;
    };
    if (std::ranges::none_of(question.windows.closed(), has_load)) continue;
    by_size[question.placements[layer].expert_count()].numbers.push_back(layer);
  }
  std::vector<LikeLayers> groups;
  groups.reserve(by_size.size());
  for (auto& [size, group] : by_size) groups.push_back(std::move(group));
  return groups;
}

void PlanLikeLayers(const PlanQuestion& question, LikeLayers& group) {
  std::vector<double> values;
  for (const LoadWindows::Window& window : question.windows.closed()) {
    for (const size_t layer : group.numbers) {
      std::ranges::copy(question.windows.LayerOf(window, layer), std::back_inserter(values));
    }
  }
  std::vector<int32_t> slots;
  for (const size_t layer : group.numbers) {
    std::ranges::copy(question.placements[layer].slots(), std::back_inserter(slots));
  }
  const LayerPlacement& first = question.placements[group.numbers.front()];
  gs_placement current = first.view();
  current.layer_count = group.numbers.size();
  current.experts = slots.data();
  const gs_expert_loads loads{.struct_size = sizeof(loads),
                              .load_count = question.windows.closed().size(),
                              .layer_count = current.layer_count,
                              .expert_count = first.expert_count(),
                              .values = values.data()};
  const size_t usual_budget = std::max(first.slots().size() / 4, current.rank_count);
  const gs_plan_request request{.struct_size = sizeof(request),
                                .loads = &loads,
                                .rank_count = current.rank_count,
                                .slots_per_rank = current.slots_per_rank,
                                .current = &current,
                                .max_moves = question.max_moves.value_or(usual_budget),
                                .has_move_budget = 1,
                                .effort = GS_EFFORT_QUICK,
                                .thread_count = 1,
                                .dispatch = GS_DISPATCH_EVEN,
                                .loads_are_windows = 1};
  group.slots.resize(slots.size());
  Check(
      question.planner->plan(question.planner.self, &request, group.slots.data(), &group.outcome));
}

Proposal::Figures FiguresOf(std::span<const LikeLayers> groups) {
  const bool any_moves = std::ranges::any_of(groups, &LikeLayers::moves);
  double layers = 0;
  for (const LikeLayers& group : groups) layers += static_cast<double>(group.numbers.size());
  Proposal::Figures all{0, 0, 0, 0};
  for (const LikeLayers& group : groups) {
    const gs_plan_outcome& plan = group.outcome;
    const double share = static_cast<double>(group.numbers.size()) / layers;
    const bool stays_behind = any_moves && !group.moves();
    const bool has_trial = plan.has_held_out != 0;
    const double trial_before = has_trial ? plan.held_out_imbalance_before : plan.imbalance_before;
    const double trial_after = has_trial ? plan.held_out_imbalance : plan.imbalance;
    all.before += share * plan.imbalance_before;
    all.after += share * (stays_behind ? plan.imbalance_before : plan.imbalance);
    all.held_out_before += share * trial_before;
    all.held_out_after += share * (stays_behind ? trial_before : trial_after);
    all.moves += group.moves() ? plan.moves : 0;
  }
  return all;
}

std::vector<int32_t> SlotsAfter(const PlanQuestion& question, std::span<const LikeLayers> groups) {
  std::vector<std::span<const int32_t>> layers(question.placements.size());
  std::ranges::transform(question.placements, layers.begin(), &LayerPlacement::slots);
  for (const LikeLayers& group : groups) {
    const size_t each = group.slots.size() / group.numbers.size();
    for (size_t i = 0; group.moves() && i < group.numbers.size(); ++i) {
      layers[group.numbers[i]] = std::span(group.slots).subspan(i * each, each);
    }
  }
  std::vector<int32_t> slots;
  for (const auto layer : layers) slots.insert(slots.end(), layer.begin(), layer.end());
  return slots;
}

}  // namespace

Proposal Propose(const PlanQuestion& question) {
  std::vector<LikeLayers> groups = LoadedLayers(question);
  if (groups.empty()) return {.skipped = "no token reached an MoE node"};
  const OwnedStatus failure(Guard([&] {
    for (LikeLayers& group : groups) PlanLikeLayers(question, group);
  }));
  if (failure) return {.skipped = StrCat("no plan: ", failure->message)};

  const Proposal::Figures figures = FiguresOf(groups);
  if (figures.moves > 0) return {.figures = figures, .slots = SlotsAfter(question, groups)};
  const bool may_be_chance = std::ranges::any_of(
      groups, [](const LikeLayers& group) { return group.outcome.verdict == GS_VERDICT_CHANCE; });
  return {
      .figures = figures,
      .skipped = may_be_chance ? "too few tokens to tell gain from chance" : "the gain is small"};
}

}  // namespace gs::distributed
