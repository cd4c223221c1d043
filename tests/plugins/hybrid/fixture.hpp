// What the graph manager's tests share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "gearshift/cpp/hybrid.hpp"
#include "support/model_builder.hpp"
#include "support/temp_dir.hpp"
#include "support/test_host.hpp"

namespace gs::hybrid {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::ModelBuilder;
using testing::Outputs;
using testing::Sizes;
using testing::Tensor;

// What GearOf gives for the dynamic path.
inline constexpr int kDynamic = -1;
int GearOf(gs_route route);

// Gears x 1x16, m 1x16 and x 4x32, m 1x32, with the fallback; then the changes. An empty value
// takes an option away.
OptionList TwoGears(const OptionList& changes = {});

// Passes if body throws an Error with this code, whose message holds all the parts.
::testing::AssertionResult Fails(const std::function<void()>& body, gs_code code,
                                 const std::vector<std::string>& parts = {});

// Once no gear is being built.
GraphStatistics SettledStatistics(const GraphManager& manager, gs_graph_id id = 0);

// Inputs for the model y = (x + m) * scale, where x[N,S] and m[M,S] are broadcast.
struct SumInputs {
  SumInputs(const Sizes& x, const Sizes& m, uint32_t seed = 1);
  SumInputs(const SumInputs&) = delete;

  // By a plain loop.
  ::testing::AssertionResult Gave(const Tensor& y, float scale = 2) const;

  std::vector<Tensor> tensors;
  std::vector<gs_tensor> views;
};

// A layer of an encoder as exporters write it, from x[batch,sequence,hidden] to the same shape.
ModelBuilder TransformerBlock(int64_t hidden);

// A manager over the real plugins.
class HybridTest : public ::testing::Test {
 protected:
  std::string Save(const ModelBuilder& model);
  std::string SumModel(float scale = 2);

  void AddAndBuild(gs_graph_id id, const OptionList& options);

  // Runs the sum model, checks its output, and returns the gear.
  int RunSum(gs_graph_id id, const Sizes& x, const Sizes& m, float scale = 2);

  testing::TempDir folder_;
  int saved_models_ = 0;
  testing::TestHost host_;
  GraphManager manager_{host_};
};

}  // namespace gs::hybrid
