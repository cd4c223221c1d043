// The shared models and checks.
#include "fixture.hpp"

#include <cmath>
#include <thread>

namespace gs::hybrid {

int GearOf(gs_route route) {
  EXPECT_EQ(route.path, route.gear == kDynamic ? GS_PATH_DYNAMIC : GS_PATH_GEAR);
  return route.gear;
}

OptionList TwoGears(const OptionList& changes) {
  OptionList options{{"ge.inputShape", "x:-1,-1;m:1,-1"},
                     {"ge.dynamicDims", "1,16,16;4,32,32"},
                     {"ge.compileHybridMode", "1"}};
  options.insert(options.end(), changes.begin(), changes.end());
  return options;
}

::testing::AssertionResult Fails(const std::function<void()>& body, gs_code code,
                                 const std::vector<std::string>& parts) {
  const OwnedStatus status(Guard(body));
  if (status == nullptr) return ::testing::AssertionFailure() << "it succeeded";
  const std::string message = status->message;
  if (status->code != code) {
    return ::testing::AssertionFailure() << "code " << status->code << ": " << message;
  }
  for (const std::string& part : parts) {
    if (message.find(part) == std::string::npos) {
      return ::testing::AssertionFailure() << "no \"" << part << "\" in: " << message;
    }
  }
  return ::testing::AssertionSuccess() << message;
}

GraphStatistics SettledStatistics(const GraphManager& manager, gs_graph_id id) {
  while (manager.Statistics(id).is_shifting) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return manager.Statistics(id);
}

SumInputs::SumInputs(const Sizes& x, const Sizes& m, uint32_t seed)
    : tensors{Tensor::Random(x, seed), Tensor::Random(m, ~seed)}, views(Views(tensors)) {}

::testing::AssertionResult SumInputs::Gave(const Tensor& y, float scale) const {
  const std::vector<float> x = tensors[0].values<float>();
  const std::vector<float> m = tensors[1].values<float>();
  const Sizes sizes = tensors[tensors[0].sizes()[0] == 1 ? 1 : 0].sizes();
  if (y.sizes() != sizes) return ::testing::AssertionFailure() << "shape " << StrCat(y.shape());
  const std::vector<float> found = y.values<float>();
  for (size_t i = 0; i < found.size(); ++i) {
    // Only whole rows are broadcast, and one rounding follows the other on every path.
    const float wanted = (x[i % x.size()] + m[i % m.size()]) * scale;
    if (found[i] != wanted) {
      return ::testing::AssertionFailure() << found[i] << " at " << i << ", not " << wanted;
    }
  }
  return ::testing::AssertionSuccess();
}

ModelBuilder TransformerBlock(int64_t hidden) {
  constexpr int64_t kHeads = 4;
  ModelBuilder model;
  uint32_t seed = 0;
  const auto weight = [&](const Sizes& sizes) {
    return model.Constant(Tensor::Random(sizes, ++seed, 0.2F));
  };
  const auto linear = [&](const std::string& x, int64_t from, int64_t to) {
    return model.Op("Add", {model.Op("MatMul", {x, weight({from, to})}), weight({to})});
  };
  const auto add_and_norm = [&](const std::string& a, const std::string& b) {
    return model.Op("LayerNormalization",
                    {model.Op("Add", {a, b}), weight({hidden}), weight({hidden})});
  };
  const std::string x = model.Input("x", {"batch", "sequence", hidden});
  const auto heads = [&](const Sizes& order) {
    const std::string split = model.Op(
        "Reshape", {linear(x, hidden, hidden), model.Ints({0, 0, kHeads, hidden / kHeads})});
    return model.Op("Transpose", {split}, {{"perm", order}});
  };

  std::string h = model.Op("MatMul", {heads({0, 2, 1, 3}), heads({0, 2, 3, 1})});
  h = model.Op("Div", {h, model.Scalar(std::sqrt(static_cast<float>(hidden) / kHeads))});
  h = model.Op("MatMul", {model.Op("Softmax", {h}, {{"axis", -1}}), heads({0, 2, 1, 3})});
  h = model.Op("Transpose", {h}, {{"perm", Sizes{0, 2, 1, 3}}});
  h = model.Op("Reshape", {h, model.Op("Shape", {x})});
  const std::string attended = add_and_norm(linear(h, hidden, hidden), x);

  const std::string wide = linear(attended, hidden, 4 * hidden);
  h = model.Op("Erf", {model.Op("Div", {wide, model.Scalar(std::sqrt(2.0F))})});
  h = model.Op("Mul", {wide, model.Op("Add", {h, model.Scalar(1.0F)})});
  h = model.Op("Mul", {h, model.Scalar(0.5F)});
  model.Output(add_and_norm(linear(h, 4 * hidden, hidden), attended), GS_FLOAT32);
  return model;
}

std::string HybridTest::Save(const ModelBuilder& model) {
  return model.Save(folder_ / StrCat(saved_models_++, ".onnx"));
}

std::string HybridTest::SumModel(float scale) {
  ModelBuilder model(17, "sum");
  const std::string sum =
      model.Node({.op = "Add",
                  .inputs = {model.Input("x", {"N", "S"}), model.Input("m", {"M", "S"})},
                  .name = "add_rows"});
  model.Output(model.Node({"Mul", {sum, model.Scalar(scale)}, {"y"}}), GS_FLOAT32);
  return Save(model);
}

void HybridTest::AddAndBuild(gs_graph_id id, const OptionList& options) {
  manager_.AddGraph(id, SumModel(), options);
  manager_.BuildGraph(id);
}

int HybridTest::RunSum(gs_graph_id id, const Sizes& x, const Sizes& m, float scale) {
  const SumInputs inputs(x, m);
  Outputs outputs;
  const gs_route route = manager_.RunGraph(id, inputs.views, outputs.allocator());
  EXPECT_TRUE(inputs.Gave(outputs[0], scale));
  return GearOf(route);
}

}  // namespace gs::hybrid
