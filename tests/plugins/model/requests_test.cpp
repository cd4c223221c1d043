// Requests: read from a folder, made up, or turned into gears.
#include <gmock/gmock.h>

#include <filesystem>

#include "gearshift/io/files.hpp"
#include "refusal.hpp"
#include "steps/graph_options.hpp"
#include "support/model_builder.hpp"
#include "support/temp_dir.hpp"
#include "tensors/data_folder.hpp"
#include "tensors/made_inputs.hpp"
#include "tensors/open_sizes.hpp"
#include "tensors/tensor_file.hpp"

namespace gs::model {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

gs_port MakePort(const char* name, gs_type type = GS_FLOAT32) {
  return {sizeof(gs_port), name, type, 0, MakeShape({-1, 1}), {"batch", ""}};
}

// A model with two inputs and one output, all of them float32[batch,1].
class Requests : public ::testing::Test {
 protected:
  void Rename(const char* first, const char* second) {
    first_.name = first;
    second_.name = second;
  }

  void Put(const std::string& file, const testing::Tensor& tensor) {
    const std::string path = folder_.Write(file, testing::SerializeTensor(tensor));
    if (file.ends_with(".npy")) WriteNpyFile(path, tensor.view());
  }
  void Put(const std::string& file, float value) {
    Put(file, testing::Tensor::Of<float>({1, 1}, {value}));
  }

  std::vector<float> Read() const {
    std::vector<float> values;
    for (const HostTensor& input : DataFolder(folder_.path() + "/", signature_).ReadInputs()) {
      values.push_back(*Data<float>(input.view()));
    }
    return values;
  }
  std::string ReadRefusal() const {
    return Refusal([this] { Read(); });
  }

  testing::TempDir folder_;
  gs_port first_ = MakePort("a");
  gs_port second_ = MakePort("b");
  const gs_port output_ = MakePort("y");
  const gs_port* const ports_[3] = {&first_, &second_, &output_};
  const gs_signature signature_{sizeof(gs_signature), "test", ports_, 2, ports_ + 2, 1};
  const Ports inputs_ = InputPorts(signature_);
};

TEST_F(Requests, NamesAndPositionsMixAndOtherFilesAreIgnored) {
  Put("b.npy", 2);
  Put("input_0.pb", 1);
  Put("output_0.pb", 3);
  folder_.Write("notes.txt", "");
  folder_.Write("._b.npy", "");
  EXPECT_THAT(Read(), ElementsAre(1, 2));
}

TEST_F(Requests, ANameWithSlashesIsNestedOrFlattened) {
  Rename("/encoder/ids:0", "encoder/mask:0");
  Put("encoder/ids:0.npy", 1);
  Put("encoder_mask_0.npy", 2);
  EXPECT_THAT(Read(), ElementsAre(1, 2));
}

TEST_F(Requests, NamesThatFlattenAlikeAreNotGuessed) {
  Rename("x/0", "x:0");
  Put("x_0.npy", 1);
  Put("input_1.npy", 2);
  EXPECT_THAT(ReadRefusal(), HasSubstr("x_0.npy: the model has no such input"));
}

TEST_F(Requests, NpyFilesPreferNames) {
  Rename("input_1", "input_0");
  Put("input_0.npy", 2);
  Put("input_1.npy", 1);
  EXPECT_THAT(Read(), ElementsAre(1, 2));
}

TEST_F(Requests, PbFilesPreferPositions) {
  Rename("input_1", "input_0");
  Put("input_0.pb", 1);
  Put("input_1.pb", 2);
  EXPECT_THAT(Read(), ElementsAre(1, 2));
}

TEST_F(Requests, MistakesNameTheFileAndTheInput) {
  Put("a.npy", 1);
  EXPECT_EQ(ReadRefusal(), folder_.path() + ": no file for input 'b'; add b.npy or input_1.pb");
  Put("b.npy", testing::Tensor(GS_FLOAT64, {1, 1}));
  EXPECT_EQ(ReadRefusal(),
            folder_ / "b.npy: it holds float64[1,1], but input 'b' takes float32[batch,1]");
  Put("b.npy", testing::Tensor(GS_FLOAT32, {1, 2}));
  EXPECT_THAT(ReadRefusal(), HasSubstr("b.npy: it holds float32[1,2]"));
  Put("b.npy", testing::Tensor(GS_FLOAT32, {1}));
  EXPECT_THAT(ReadRefusal(), HasSubstr("b.npy: it holds float32[1]"));
  Put("input_2.pb", 1);
  EXPECT_THAT(ReadRefusal(), AllOf(HasSubstr("input_2.pb"), HasSubstr("inputs are 'a', 'b'")));
  Put("input_0.pb", 1);
  EXPECT_THAT(ReadRefusal(), HasSubstr("both a.npy and input_0.pb are for input 'a'"));
}

TEST_F(Requests, AHugeFileIsRefusedUnread) {
  const std::string path = folder_.Write("a.npy", "");
  std::filesystem::resize_file(path, kMaxTensorFileBytes + 1);
  EXPECT_THAT(Refusal([&] { ReadTensorFile(path); }), HasSubstr("the limit is 2147483647"));
}

TEST_F(Requests, Bfloat16IsWrittenAsFloat32) {
  const uint16_t bits[] = {0x3fc0, 0xc000};
  WriteNpyFile(folder_ / "y.npy", MakeTensor(GS_BFLOAT16, MakeShape({2}), bits));
  const testing::Tensor read(ReadTensorFile(folder_ / "y.npy").view());
  EXPECT_THAT(read.values<float>(), ElementsAre(1.5, -2));
}

TEST_F(Requests, AFailedWriteLeavesNothingBehind) {
  folder_.Write("y.npy/kept", "");
  EXPECT_THAT(Refusal([&] { ReplaceFile(folder_ / "y.npy", {"new"}); }), HasSubstr("cannot write"));
  EXPECT_THAT(ListFolder(folder_.path()), ElementsAre("y.npy"));
}

TEST_F(Requests, MadeInputsFollowTheSizesAndTheSeed) {
  second_.type = GS_INT64;
  const std::vector<gs_shape> shapes = ShapesFromSymbols(inputs_, " batch = 50 ,");
  ASSERT_THAT(shapes, ElementsAre(MakeShape({50, 1}), MakeShape({50, 1})));
  const std::vector<HostTensor> made = MakeInputs(inputs_, shapes, 7);
  EXPECT_THAT(testing::Tensor(made[0].view()).values<float>(), Each(::testing::FloatNear(0, 1)));
  EXPECT_THAT(testing::Tensor(made[1].view()).values<int64_t>(), Each(1));
  EXPECT_EQ(made[0].bytes, MakeInputs(inputs_, shapes, 7)[0].bytes);
  EXPECT_NE(made[0].bytes, MakeInputs(inputs_, shapes, 8)[0].bytes);
}

TEST_F(Requests, BadSizesAreRefused) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "'batch' has no size"},
      {"batch", "should be NAME=SIZE"},
      {"batch=", "'' is not a size"},
      {"batch=-1", "'-1' is not a size"},
      {"batch=1.5", "'1.5' is not a size"},
      {"batch=1,batch=2", "given twice"},
      {"batch=1,length=2", "no input has an open size called 'length'"},
      {"batch=9999999999", "the limit is"}};
  for (const auto& entry : cases) {
    EXPECT_THAT(Refusal([&] { MakeInputs(inputs_, ShapesFromSymbols(inputs_, entry.first), 0); }),
                HasSubstr(entry.second));
  }
}

TEST_F(Requests, EachDistinctRequestBecomesAGear) {
  const auto request = [](int64_t a, int64_t b) {
    return std::vector{MakeShape({a, 1}), MakeShape({b, 1})};
  };
  EXPECT_THAT(GearsFor(inputs_, {request(2, 3), request(0, 1), request(4, 4), request(2, 3)}),
              ElementsAre(Pair("gears", "batch=2,b[0]=3;batch=0,b[0]=1;batch=4")));
}

}  // namespace
}  // namespace gs::model
