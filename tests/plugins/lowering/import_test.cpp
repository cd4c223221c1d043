// Reading ONNX files, whole and damaged.
#include <filesystem>
#include <random>

#include "onnx_subset.pb.h"
#include "session.hpp"

namespace gs::lowering {
namespace {

using ::testing::ElementsAre;
using testing::ModelBuilder;

class ImportTest : public LoweringTest {
 protected:
  std::string Refusal(const ModelBuilder& model, gs_code code = GS_INVALID_ARGUMENT) {
    return ErrorOf(code, [&] { Open(model); });
  }

  std::vector<float> RunOnOnes(const ModelBuilder& model) {
    const auto x = TestTensor::Of<float>({2}, {1, 1});
    return Infer(Load(Compile(Open(model))), {x})[0].values<float>();
  }

  // x + w, with w = [10, 20].
  static ModelBuilder AddWeight() {
    ModelBuilder model;
    const std::string w = model.Constant(TestTensor::Of<float>({2}, {10, 20}), "w");
    model.Output(model.Op("Add", {model.Input("x", {2}), w}));
    return model;
  }

  static onnx::Tensor& WeightOf(ModelBuilder& model) {
    return *model.message().mutable_graph()->mutable_initializer(0);
  }

  ModelBuilder WithExternalWeight(const std::string& location, size_t offset) {
    ModelBuilder model = AddWeight();
    onnx::Tensor& weight = WeightOf(model);
    folder_.Write("data/w.bin", "abc" + weight.raw_data());
    weight.clear_raw_data();
    weight.set_data_location(1);
    for (const auto& [key, value] :
         {std::pair{"location", location}, std::pair{"offset", std::to_string(offset)}}) {
      onnx::KeyValue& entry = *weight.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    return model;
  }

  static ModelBuilder SmallNetwork() {
    ModelBuilder model;
    std::string x = model.Input("x", {"batch", 4});
    x = model.Op("MatMul", {x, model.Constant(TestTensor::Random({4, 6}, 1))});
    x = model.Op("Reshape", {x, model.Ints({0, 2, 3})});
    x = model.Op("Transpose", {x}, {{"perm", testing::Sizes{0, 2, 1}}});
    x = model.Op("Gather", {x, model.Ints({2, 0})}, {{"axis", 1}});
    x = model.Op("Concat", {x, x}, {{"axis", -1}});
    model.Output(model.Op("Softmax", {x}));
    return model;
  }
};

TEST_F(ImportTest, ReadsTypedFields) {
  ModelBuilder model = AddWeight();
  WeightOf(model).clear_raw_data();
  WeightOf(model).add_float_data(3);
  WeightOf(model).add_float_data(4);
  EXPECT_THAT(RunOnOnes(model), ElementsAre(4, 5));
}

TEST_F(ImportTest, ReadsConstantNodesAndUnsortedNodes) {
  ModelBuilder model;
  model.Node({.op = "Mul", .inputs = {"sum", "two"}, .outputs = {"y"}});
  model.Node({.op = "Add", .inputs = {model.Input("x", {2}), "pair"}, .outputs = {"sum"}});
  model.Node({.op = "Constant", .outputs = {"two"}, .attributes = {{"value_float", 2.0F}}});
  model.Node({.op = "Constant",
              .outputs = {"pair"},
              .attributes = {{"value", TestTensor::Of<float>({2}, {1, 2})}}});
  model.Output("y");
  EXPECT_THAT(RunOnOnes(model), ElementsAre(4, 6));
}

TEST_F(ImportTest, WeightsListedAsInputsAreNotAskedFor) {
  ModelBuilder model = AddWeight();
  model.Input("w", {2});
  EXPECT_THAT(RunOnOnes(model), ElementsAre(11, 21));
}

TEST_F(ImportTest, NodesThatShareANameKeepTheirOwnKernels) {
  ModelBuilder model;
  model.Node({.op = "Neg", .inputs = {model.Input("x", {-1})}, .outputs = {"a"}, .name = "n"});
  model.Output(model.Node({.op = "Add", .inputs = {"a", "a"}, .outputs = {"y"}, .name = "n"}));
  EXPECT_THAT(RunOnOnes(model), ElementsAre(-2, -2));
}

TEST_F(ImportTest, ReadsUnalignedExternalData) {
  EXPECT_THAT(RunOnOnes(WithExternalWeight("data/w.bin", 3)), ElementsAre(11, 21));
}

TEST_F(ImportTest, RefusesExternalDataThatIsShortMissingOrElsewhere) {
  EXPECT_THAT(Refusal(WithExternalWeight("data/w.bin", 4)),
              Mentions("model.onnx", "weight 'w'", "8 bytes at offset 4", "only 11"));
  EXPECT_THAT(Refusal(WithExternalWeight("data/w.bin", SIZE_MAX)), Mentions("only 11"));
  EXPECT_THAT(Refusal(WithExternalWeight("gone.bin", 0), GS_NOT_FOUND),
              Mentions("gone.bin", "'w'"));
  EXPECT_THAT(Refusal(WithExternalWeight("data/../data/w.bin", 3)), Mentions("model's folder"));
  EXPECT_THAT(Refusal(WithExternalWeight(folder_ / "data/w.bin", 3)), Mentions("model's folder"));

  const testing::TempDir elsewhere;
  std::filesystem::create_symlink(elsewhere.Write("w.bin", "12345678"), folder_ / "link");
  EXPECT_THAT(Refusal(WithExternalWeight("link", 0)), Mentions("link that leaves"));
}

TEST_F(ImportTest, TakesExternalDataFromTheCallerWhenTheFileIsGone) {
  const ModelBuilder model = WithExternalWeight("data/w.bin", 4);
  std::filesystem::remove(folder_ / "data/w.bin");
  const std::vector<float> content = {0, 30, 40};
  std::vector<gs_file_content> files = {{"w.bin", "stale", 5}, {"other/w.bin", content.data(), 12}};
  source_.files = files.data();
  source_.file_count = files.size();
  EXPECT_THAT(RunOnOnes(model), ElementsAre(31, 41));
  files[1].bytes = 11;
  EXPECT_THAT(Refusal(model), Mentions("weight 'w'", "w.bin", "8 bytes at offset 4", "only 11"));
  files[1].data = nullptr;
  EXPECT_THAT(Refusal(model), Mentions("w.bin", "no address"));
}

TEST_F(ImportTest, ASuppliedFileStandsForOnePath) {
  ModelBuilder model = WithExternalWeight("data/w.bin", 0);
  onnx::Tensor twin = WeightOf(model);
  twin.set_name("twin");
  twin.mutable_external_data(0)->set_value("more/w.bin");
  *model.message().mutable_graph()->add_initializer() = twin;
  model.Output(model.Op("Add", {"x", "twin"}));
  const gs_file_content file{"w.bin", "12345678", 8};
  source_.files = &file;
  source_.file_count = 1;
  EXPECT_THAT(Refusal(model), Mentions("data/w.bin", "more/w.bin"));
}

TEST_F(ImportTest, ContentFindsItsExternalDataBesideAPathThatNeedNotExist) {
  const std::string content = WithExternalWeight("data/w.bin", 3).Serialize();
  source_.content = content.data();
  source_.content_bytes = content.size();
  const auto executor = Load(Compile(Open(folder_ / "absent.onnx")));
  EXPECT_THAT(Infer(executor, {TestTensor::Of<float>({2}, {1, 1})})[0].values<float>(),
              ElementsAre(11, 21));
}

TEST_F(ImportTest, NamesAWeightOfTheWrongLength) {
  ModelBuilder model = AddWeight();
  WeightOf(model).mutable_raw_data()->pop_back();
  EXPECT_THAT(Refusal(model), Mentions("weight 'w'", "7 bytes", "float32[2] needs 8"));
}

TEST_F(ImportTest, NamesANodeOnACycle) {
  ModelBuilder model;
  model.Node({.op = "Relu", .inputs = {"a"}, .outputs = {"y"}, .name = "behind"});
  model.Node(
      {.op = "Add", .inputs = {model.Input("x", {2}), "b"}, .outputs = {"a"}, .name = "loop"});
  model.Node({.op = "Neg", .inputs = {"a"}, .outputs = {"b"}, .name = "loop back"});
  model.Output("y");
  EXPECT_THAT(Refusal(model), Mentions("cycle", "node 'loop"));
}

TEST_F(ImportTest, NamesUndefinedAndRedefinedTensors) {
  ModelBuilder undefined;
  undefined.Output(undefined.Node({.op = "Relu", .inputs = {"ghost"}, .name = "reader"}));
  EXPECT_THAT(Refusal(undefined), Mentions("node 'reader'", "tensor 'ghost'"));

  ModelBuilder twice = AddWeight();
  twice.Node({.op = "Relu", .inputs = {"x"}, .outputs = {"w"}});
  EXPECT_THAT(Refusal(twice), Mentions("'w' is defined twice"));
}

TEST_F(ImportTest, ListsAllThatIsUnsupportedAtOnce) {
  ModelBuilder model;
  const std::string x = model.Input("x", {2});
  const std::string first = model.Node({.op = "Frobnicate", .inputs = {x}, .name = "first"});
  model.Output(model.Op("Frobnicate", {model.Op("Relu", {first})}));
  model.Output(model.Node({.op = "Twiddle", .inputs = {first}, .domain = "org.example"}));
  model.Output(model.Op("GlobalMaxPool", {model.Input("wide", {1, 2, 3}, GS_FLOAT64)}));
  model.Output(model.Input("words", {2}, /*string*/ 8));
  EXPECT_THAT(Refusal(model, GS_UNSUPPORTED),
              Mentions("Frobnicate", "'first' and 1 more", "org.example.Twiddle", "GlobalMaxPool",
                       "float64", "string", "'words'"));
}

TEST_F(ImportTest, RefusesAnOpsetFromTheFuture) {
  ModelBuilder model(99);
  model.Output(model.Op("Relu", {model.Input("x", {2})}));
  EXPECT_THAT(Refusal(model, GS_UNSUPPORTED), Mentions("opset 99"));
}

TEST_F(ImportTest, SaysWhatAFileIsIfItIsNoModel) {
  const auto refusal = [&](const std::string& path) {
    return ErrorOf(GS_INVALID_ARGUMENT, [&] { Open(path); });
  };
  EXPECT_THAT(refusal(folder_.path()), Mentions("folder"));
  EXPECT_THAT(refusal(folder_.Write("empty", "")), Mentions("is empty"));
  EXPECT_THAT(refusal(folder_.Write("page", "<html></html>")), Mentions("not an ONNX model"));
  EXPECT_THAT(refusal(folder_.Write("lfs", "version https://git-lfs")), Mentions("Git LFS"));
}

TEST_F(ImportTest, RefusesEveryTruncation) {
  const std::string whole = SmallNetwork().Serialize();
  for (size_t length = 0; length < whole.size(); ++length) {
    const std::string path = folder_.Write("cut.onnx", whole.substr(0, length));
    EXPECT_THAT(ErrorOf(GS_INVALID_ARGUMENT, [&] { Open(path); }), Mentions("cut.onnx")) << length;
  }
}

TEST_F(ImportTest, DamagedBytesGiveAResultOrAnErrorOfTheirOwn) {
  const std::string whole = SmallNetwork().Serialize();
  std::mt19937 random(7);
  int ran = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string damaged = whole;
    damaged[random() % damaged.size()] = static_cast<char>(random() % 2 ? random() : random() % 9);
    try {
      const ModelHandle model =
          Open(folder_.Write("damaged.onnx", damaged), {{"memory_limit_bytes", "1000000"}});
      Infer(Load(Compile(model)), {TestTensor::Random({2, 4}, 1)});
      Infer(Load(Compile(model, {{{2, 4}}})), {TestTensor::Random({2, 4}, 1)});
      ++ran;
    } catch (const Error& error) {
      EXPECT_NE(error.code(), GS_INTERNAL) << trial << ": " << error.what();
    }
  }
  EXPECT_GT(ran, 100);
}

}  // namespace
}  // namespace gs::lowering
