// The SDK's examples, used as their comments say.
#include <cmath>

#include "gearshift/lowering.h"
#include "sandbox.hpp"
#include "support/model_builder.hpp"
#include "support/test_host.hpp"

namespace gs::testing {
namespace {

using Examples = Sandbox;

TEST_F(Examples, AStepInPlainCNeedsOnlyACompilerAndTheHeaders) {
  folder_.Write("plugins/readme.txt", "");
  const std::string sdk = SOURCE_FOLDER "/sdk";
  const Finished built = Finish(Start({"cc", "-shared", "-fPIC", "-I", sdk + "/include",
                                       sdk + "/examples/greet.c", "-o", "plugins/greet.so"}));
  ASSERT_EQ(built.status, 0) << built.err;

  EXPECT_EQ(ResultOf({"hello", "greet", "Ada", "--times", "2"})["greeting"], "hello, hello, Ada!");
  EXPECT_THAT(Gearshift({"hello", "greet", "--help"}).out, HasSubstr("Whom to greet"));
  EXPECT_THAT(Gearshift({"hello", "greet", std::string(300, 'a')}), Exits(2, "too long"));
  EXPECT_EQ(ResultOf({"run", sdk + "/examples/greet.yaml", "--set",
                      "who=Bo"})["steps"]["again"]["greeting"],
            "hello, hello, hello, Bo!!");
}

TEST_F(Examples, AProgramEmbedsTheHost) {
  const auto embed = [&](const char* options) {
    return Finish(Start({kExamples + "/embed", kExamples, "hello.greet", options}));
  };
  EXPECT_EQ(embed(R"({"name": "Ada"})").Json(), json({{"greeting", "hello, Ada!"}, {"bytes", 11}}));
  EXPECT_THAT(embed("{}"), Exits(1, "needs option \"name\""));
}

TEST_F(Examples, APluginAddsAnOperatorToAModel) {
  const TestHost host({kExamples});
  if (host.FeatureNames(GS_LOWERING_ID).empty() ||
      host.FeatureNames("gearshift.backend/1").empty()) {
    GTEST_SKIP() << "this build has no lowering or no backend";
  }
  ModelBuilder builder;
  builder.Output(builder.Node({.op = "SoftClip",
                               .inputs = {builder.Input("x", {"rows", 3})},
                               .attributes = {{"limit", 2.0F}},
                               .domain = "org.example"}));
  const std::string path = builder.Save(folder_ / "model.onnx");

  const auto lowering = host.Acquire<gs_lowering>("lowering.compiler", "1", GS_LOWERING_ID);
  const gs_model_source source{sizeof(source), path.c_str()};
  const gs_compile_request request{sizeof(request), "example"};
  gs_model* model = nullptr;
  gs_program* program = nullptr;
  gs_executor* executor = nullptr;
  Check(lowering->open_model(lowering.self, &source, {}, &model));
  Check(lowering->compile(model, &request, &program));
  Check(lowering->load(program, &executor));
  const Tensor x = Tensor::Random({5, 3}, /*seed=*/1, /*bound=*/6);
  const gs_tensor input = x.view();
  Outputs outputs;
  Check(lowering->run(executor, 0, &input, 1, outputs.allocator()));
  lowering->unload(executor);
  lowering->destroy_program(program);
  lowering->close_model(model);

  std::vector<float> expected = x.values<float>();
  for (float& value : expected) value = 2 * std::tanh(value / 2);
  EXPECT_EQ(outputs[0].sizes(), x.sizes());
  EXPECT_THAT(outputs[0].values<float>(), ::testing::Pointwise(::testing::FloatEq(), expected));
}

}  // namespace
}  // namespace gs::testing
