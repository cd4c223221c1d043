// A model source for a made-up format: a folder in which sizes.txt lists the widths of a stack of
// dense layers, and weights.bin holds their float32 matrices one after another. Each layer is
// Tanh(x * weight). `gearshift model infer FOLDER ...` then runs it.
#include <filesystem>
#include <fstream>

#include "gearshift/cpp/plugin.hpp"
#include "gearshift/cpp/tensor.hpp"
#include "gearshift/draft/model_source.h"
#include "gearshift/onnx/tensor_message.hpp"

GS_MANIFEST(R"({
  "name": "dense_stack", "version": "1.0.0", "abi": 1, "summary": "An example of a model source",
  "features": [{"name": "model_source.dense_stack", "version": "1.0",
                "interface": "gearshift.draft.model_source/1"}]
})");

namespace {

namespace fs = std::filesystem;

void Declare(gs::onnx::ValueInfo& port, const std::string& name, int64_t width) {
  port.set_name(name);
  gs::onnx::TensorType& type = *port.mutable_type()->mutable_tensor_type();
  type.set_elem_type(GS_FLOAT32);
  type.mutable_shape()->add_dim()->set_dim_param("rows");
  type.mutable_shape()->add_dim()->set_dim_value(width);
}

std::string AddNode(gs::onnx::Graph& graph, const char* op,
                    const std::vector<std::string>& inputs) {
  gs::onnx::Node& node = *graph.add_node();
  node.set_op_type(op);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(gs::StrCat(op, graph.node_size()));
  return node.output(0);
}

// It only says where the elements lie. Lowering checks that they are there, and reads them.
std::string AddWeight(gs::onnx::Graph& graph, const gs_shape& shape, size_t offset) {
  gs::onnx::Tensor& weight = *graph.add_initializer();
  weight.set_name(gs::StrCat("weight", graph.initializer_size()));
  weight.set_data_type(GS_FLOAT32);
  for (const int64_t size : shape) weight.add_dims(size);
  weight.set_data_location(1);
  const auto set = [&](const char* key, const std::string& value) {
    gs::onnx::KeyValue& entry = *weight.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  };
  set("location", "weights.bin");
  set("offset", std::to_string(offset));
  return weight.name();
}

std::string SkeletonOf(const fs::path& folder) {
  std::ifstream file(folder / "sizes.txt");
  std::vector<int64_t> widths;
  for (int64_t width = 0; file >> width;) widths.push_back(width);
  gs::Require(file.eof() && widths.size() > 1, "sizes.txt must hold two or more whole numbers");

  gs::onnx::Model model;
  model.set_ir_version(10);
  model.add_opset_import()->set_version(17);
  gs::onnx::Graph& graph = *model.mutable_graph();
  std::string x = "x";
  Declare(*graph.add_input(), x, widths.front());
  for (size_t layer = 0, offset = 0; layer + 1 < widths.size(); ++layer) {
    const gs_shape shape = gs::MakeShape({widths[layer], widths[layer + 1]});
    x = AddNode(graph, "Tanh", {AddNode(graph, "MatMul", {x, AddWeight(graph, shape, offset)})});
    offset += gs::ByteSize(GS_FLOAT32, shape);
  }
  Declare(*graph.add_output(), x, widths.back());
  return model.SerializeAsString();
}

int32_t Recognize(void* /*self*/, const char* path) {
  std::error_code error;
  return fs::is_regular_file(fs::path(path) / "sizes.txt", error) ? 1 : 0;
}

gs_status* Read(void* /*self*/, const char* path, gs_options /*options*/, gs_skeleton_sink* sink) {
  return gs::Guard([&] {
    const std::string skeleton = SkeletonOf(path);
    gs::Check(sink->set_model(sink, skeleton.data(), skeleton.size()));
    gs::Check(sink->add_file(sink, "weights.bin", (fs::path(path) / "weights.bin").c_str()));
  });
}

constexpr gs_model_reader kReader = {sizeof(gs_model_reader), Recognize, Read};

}  // namespace

GS_PLUGIN({"model_source.dense_stack", GS_MODEL_SOURCE_ID, &kReader})
