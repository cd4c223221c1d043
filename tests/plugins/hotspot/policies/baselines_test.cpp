// The search against other planners' recorded results on real loads.
#include <gtest/gtest.h>

#include <functional>
#include <map>

#include "policies/bounds.hpp"
#include "policies/measures.hpp"
#include "policies/policies.hpp"
#include "problems.hpp"

namespace gs::hotspot::test {
namespace {

// The table has four decimals.
constexpr double kLastDigit = 0.00005;

// One matrix in one shape.
struct Baseline {
  std::string matrix;
  Shape shape;
  std::map<std::string, double> imbalances;  // By policy.

  double BestPeer() const {
    double best = imbalances.at("deepseek-eplb");
    for (const auto& [policy, imbalance] : imbalances) {
      if (policy.starts_with("ascend-")) best = std::min(best, imbalance);
    }
    return best;
  }

  double MeanOverLayers(const std::function<double(Problem)>& measure) const {
    const std::vector<Load> layers = ReadSampleMatrix(matrix);
    double sum = 0;
    for (const Load& load : layers) sum += measure({load.size(), shape, load});
    return sum / static_cast<double>(layers.size());
  }
};

double ImbalanceOfValidPlan(const Problem& problem) {
  const SlotExperts plan = PlanBySearch(problem.view());
  EXPECT_EQ(FindBrokenRule(problem.view(), plan), "");
  if (problem.max_moves) {
    EXPECT_LE(CountMoves(problem.current, plan, problem.shape.ranks), problem.max_moves);
  }
  return Imbalance(problem.view(), plan);
}

class Baselines : public ::testing::Test {
 protected:
  void SetUp() override {
    const auto rows = ReadSampleTable("baselines");
    if (rows.empty()) GTEST_SKIP() << "there are no samples in " << EXPERT_LOAD_SAMPLES;
    for (const auto& row : std::span(rows).subspan(1)) {
      if (row[6] == "crashed") continue;
      Baseline& baseline = baselines_[row[0] + " " + row[1] + "x" + row[2] + " on " + row[3]];
      baseline.matrix = row[0];
      baseline.shape = {std::stoul(row[1]), std::stoul(row[2]), std::stoul(row[3]),
                        std::stoul(row[4])};
      baseline.imbalances[row[5]] = std::stod(row[7]);
    }
  }

  std::map<std::string, Baseline> baselines_;
};

TEST_F(Baselines, FullEffortBeatsThePeersAndNearsTheBestKnown) {
  for (const auto& [name, baseline] : baselines_) {
    SCOPED_TRACE(name);
    const double imbalance = baseline.MeanOverLayers([](Problem problem) {
      problem.effort = GS_EFFORT_FULL;
      return ImbalanceOfValidPlan(problem);
    });
    EXPECT_LE(imbalance, baseline.BestPeer() + kLastDigit);
    EXPECT_LE(imbalance, baseline.imbalances.at("search") + kLastDigit);
    if (baseline.shape.nodes > 1) {
      EXPECT_LE(imbalance, 1.003 * baseline.imbalances.at("lower-bound"));
    }
  }
}

TEST_F(Baselines, QuickEffortBeatsThePrototypeWithAndWithoutABudget) {
  for (const auto& [name, baseline] : baselines_) {
    if (baseline.shape.nodes > 1) continue;
    SCOPED_TRACE(name);
    EXPECT_LE(baseline.MeanOverLayers(ImbalanceOfValidPlan),
              baseline.imbalances.at("search-quick") + kLastDigit);
    const double imbalance = baseline.MeanOverLayers([](Problem problem) {
      problem.StartContiguous(problem.slot_count() / 10);
      return ImbalanceOfValidPlan(problem);
    });
    EXPECT_LE(imbalance, baseline.imbalances.at("search-10pct-moves") + kLastDigit);
  }
}

// On every eighth layer, to save time.
TEST_F(Baselines, FullEffortSpendsABudgetBetterThanQuick) {
  const std::vector<Load> layers = ReadSampleMatrix("deepseek-decode-in1000out1000");
  double gain = 0;
  for (size_t layer = 0; layer < layers.size(); layer += 8) {
    Problem problem{layers[layer].size(), {32, 9}, layers[layer]};
    problem.StartContiguous(problem.slot_count() / 10);
    gain += ImbalanceOfValidPlan(problem);
    problem.effort = GS_EFFORT_FULL;
    gain -= ImbalanceOfValidPlan(problem);
  }
  EXPECT_GT(gain, 0.05);
}

TEST_F(Baselines, TheBoundIsAtLeastAsTight) {
  for (const auto& [name, baseline] : baselines_) {
    SCOPED_TRACE(name);
    const double bound =
        baseline.MeanOverLayers([](const Problem& problem) { return LowerBound(problem.view()); });
    EXPECT_GE(bound, baseline.imbalances.at("lower-bound") - kLastDigit);
    EXPECT_LE(bound, baseline.imbalances.at("search") + kLastDigit);
  }
}

}  // namespace
}  // namespace gs::hotspot::test
