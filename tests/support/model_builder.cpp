// Fills ONNX messages.
#include "support/model_builder.hpp"

#include <algorithm>

#include "onnx_subset.pb.h"
#include "support/temp_dir.hpp"

namespace gs::testing {
namespace {

void FillTensor(const Tensor& tensor, const std::string& name, onnx::Tensor& message) {
  message.set_name(name);
  message.set_data_type(tensor.type());
  message.mutable_dims()->Add(begin(tensor.shape()), end(tensor.shape()));
  const auto* first = reinterpret_cast<const char*>(tensor.bytes().data());
  message.mutable_raw_data()->assign(first, first + tensor.bytes().size());
}

void FillValue(const std::string& name, gs_type type, const std::optional<Dims>& dims,
               onnx::ValueInfo& message) {
  message.set_name(name);
  if (type == 0) return;
  onnx::TensorType& tensor = *message.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(type);
  if (!dims) return;
  onnx::Shape& shape = *tensor.mutable_shape();
  for (const Dim& dim : *dims) {
    onnx::Dimension& dimension = *shape.add_dim();
    if (dim.size >= 0) dimension.set_dim_value(dim.size);
    if (!dim.name.empty()) dimension.set_dim_param(dim.name);
  }
}

// Each overload sets the value, and returns ONNX's number for its type.
struct AttributeWriter {
  onnx::Attribute& message;

  int operator()(float value) const {
    message.set_f(value);
    return 1;
  }
  int operator()(int64_t value) const {
    message.set_i(value);
    return 2;
  }
  int operator()(const std::string& value) const {
    message.set_s(value);
    return 3;
  }
  int operator()(const Tensor& value) const {
    FillTensor(value, "", *message.mutable_t());
    return 4;
  }
  int operator()(const std::vector<float>& values) const {
    message.mutable_floats()->Add(values.begin(), values.end());
    return 6;
  }
  int operator()(const Sizes& values) const {
    message.mutable_ints()->Add(values.begin(), values.end());
    return 7;
  }
};

}  // namespace

Dims FixedDims(const Sizes& sizes) { return Dims(sizes.begin(), sizes.end()); }

ModelBuilder::ModelBuilder(int64_t opset, const std::string& name)
    : model_(std::make_unique<onnx::Model>()) {
  model_->set_ir_version(8);
  model_->mutable_graph()->set_name(name);
  Import("", opset);
}

ModelBuilder::ModelBuilder(ModelBuilder&&) noexcept = default;
ModelBuilder& ModelBuilder::operator=(ModelBuilder&&) noexcept = default;
ModelBuilder::~ModelBuilder() = default;

std::string ModelBuilder::Input(const std::string& name, const Dims& dims, gs_type type) {
  FillValue(name, type, dims, *model_->mutable_graph()->add_input());
  return name;
}

std::string ModelBuilder::Constant(const Tensor& value, std::string name) {
  if (name.empty()) name = StrCat("constant_", model_->graph().initializer_size());
  FillTensor(value, name, *model_->mutable_graph()->add_initializer());
  return name;
}

std::string ModelBuilder::Op(const std::string& op, const std::vector<std::string>& inputs,
                             const std::vector<Attribute>& attributes) {
  return Node({.op = op, .inputs = inputs, .attributes = attributes});
}

std::string ModelBuilder::Node(NodeSpec node) {
  if (node.name.empty()) node.name = StrCat(node.op, '_', model_->graph().node_size());
  if (node.outputs.empty()) node.outputs.push_back(node.name + "_output");
  const auto is_its_domain = [&node](const auto& set) { return set.domain() == node.domain; };
  if (std::ranges::none_of(model_->opset_import(), is_its_domain)) Import(node.domain, 1);

  onnx::Node& message = *model_->mutable_graph()->add_node();
  message.set_name(node.name);
  message.set_op_type(node.op);
  message.set_domain(node.domain);
  for (const std::string& input : node.inputs) message.add_input(input);
  for (const std::string& output : node.outputs) message.add_output(output);
  for (const Attribute& attribute : node.attributes) {
    onnx::Attribute& written = *message.add_attribute();
    written.set_name(attribute.name);
    written.set_type(std::visit(AttributeWriter{written}, attribute.value));
  }
  return node.outputs.front();
}

void ModelBuilder::Import(const std::string& domain, int64_t version) {
  onnx::OperatorSet& set = *model_->add_opset_import();
  set.set_domain(domain);
  set.set_version(version);
}

void ModelBuilder::Output(const std::string& value, gs_type type, const std::optional<Dims>& dims) {
  FillValue(value, type, dims, *model_->mutable_graph()->add_output());
}

std::string ModelBuilder::Serialize() const { return model_->SerializeAsString(); }

std::string ModelBuilder::Save(const std::string& path) const {
  WriteFile(path, Serialize());
  return path;
}

std::string SerializeTensor(const Tensor& tensor, const std::string& name) {
  onnx::Tensor message;
  FillTensor(tensor, name, message);
  return message.SerializeAsString();
}

}  // namespace gs::testing
