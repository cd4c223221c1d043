#include "builder/skeleton.hpp"

#include <utility>

#include "gearshift/cpp/tensor.hpp"

namespace gs::checkpoint {
namespace {

template <typename T>
std::span<const T> ValuesIn(const gs_attribute& attribute) {
  return {static_cast<const T*>(attribute.values), attribute.count};
}

void WriteAttribute(const gs_attribute& given, onnx::Attribute& written) {
  written.set_name(given.name);
  written.set_type(given.kind);
  switch (given.kind) {
    case GS_ATTRIBUTE_FLOAT: written.set_f(ValuesIn<float>(given)[0]); break;
    case GS_ATTRIBUTE_INT: written.set_i(ValuesIn<int64_t>(given)[0]); break;
    case GS_ATTRIBUTE_STRING: written.set_s(given.values, given.count); break;
    case GS_ATTRIBUTE_FLOATS:
      for (const float number : ValuesIn<float>(given)) written.add_floats(number);
      break;
    case GS_ATTRIBUTE_INTS:
      for (const int64_t number : ValuesIn<int64_t>(given)) written.add_ints(number);
      break;
    default: Fail(GS_UNSUPPORTED, "attribute ", given.name, " is not numbers or a string");
  }
}

onnx::Shape& DeclarePort(onnx::ValueInfo& port, const char* name, gs_type type) {
  port.set_name(name);
  onnx::TensorType& tensor = *port.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(type);
  return *tensor.mutable_shape();
}

}  // namespace

gs_value Skeleton::NewValue(std::string owner) {
  values_.push_back({StrCat(owner, '#', values_.size()), std::move(owner)});
  return values_.size() - 1;
}

const Skeleton::ValueRecord& Skeleton::At(gs_value value) const {
  Require(value < values_.size(), "the architecture uses a value that the builder did not give it");
  return values_[value];
}

gs_value Skeleton::Input(const std::string& name) {
  const auto [input, is_new] = inputs_.try_emplace(name, values_.size());
  if (is_new) values_.push_back({name, ""});
  return input->second;
}

gs_value Skeleton::Constant(const gs_tensor& tensor) {
  const gs_value value = NewValue();
  onnx::Tensor& written = *model_.mutable_graph()->add_initializer();
  written.set_name(At(value).name);
  written.set_data_type(tensor.type);
  for (const int64_t size : tensor.shape) written.add_dims(size);
  written.mutable_raw_data()->assign(Data<const char>(tensor), ByteSize(tensor));
  return value;
}

gs_value Skeleton::Blocks(const Weight& weight, const std::string& name) {
  return AddWeight(weight, GS_UINT8, name);
}

gs_value Skeleton::Floats(const Weight& weight, const std::string& name) {
  return AddWeight(AsFloat32(weight), GS_FLOAT32, name);
}

gs_value Skeleton::AddWeight(const Weight& weight, gs_type type, const std::string& name) {
  constexpr int kExternal = 1;
  const auto [known, is_new] = by_identity_.try_emplace({type, weight->identity()}, values_.size());
  if (!is_new) return known->second;

  onnx::Tensor& written = *model_.mutable_graph()->add_initializer();
  written.set_name(At(NewValue(name)).name);
  written.set_data_type(type);
  Shape shape = weight->shape();
  if (type == GS_UINT8) shape.back() = static_cast<int64_t>(weight->row_bytes());
  for (const int64_t size : shape) written.add_dims(size);
  written.set_data_location(kExternal);
  onnx::KeyValue& location = *written.add_external_data();
  location.set_key("location");
  location.set_value(StrCat(weights_.size()));
  weights_.push_back(weight);
  return known->second;
}

void Skeleton::Emit(const gs_graph_node& node, gs_value* outputs) {
  const int64_t opset = opsets_.try_emplace(node.domain, node.opset).first->second;
  Require(opset == node.opset, node.op, " is of opset ", node.opset, ", but the graph has ", opset);
  onnx::Node& written = *model_.mutable_graph()->add_node();
  written.set_domain(node.domain);
  written.set_op_type(node.op);
  std::string owner;
  for (const gs_value input : std::span(node.inputs, node.input_count)) {
    written.add_input(input == GS_NO_VALUE ? "" : At(input).name);
    if (input != GS_NO_VALUE && owner.empty()) owner = At(input).owner;
  }
  written.set_name(StrCat(owner.empty() ? node.op : owner, ':', model_.graph().node_size()));
  for (const gs_attribute& attribute : std::span(node.attributes, node.attribute_count)) {
    WriteAttribute(attribute, *written.add_attribute());
  }
  for (gs_value& output : std::span(outputs, node.output_count)) {
    output = NewValue();
    written.add_output(At(output).name);
  }
}

void Skeleton::Output(const char* name, gs_value value, gs_type type, const char* rows,
                      const Shape& rest) {
  const std::string old_name = At(value).name;
  values_[value].name = name;
  for (onnx::Node& node : *model_.mutable_graph()->mutable_node()) {
    std::ranges::replace(*node.mutable_input(), old_name, std::string(name));
    std::ranges::replace(*node.mutable_output(), old_name, std::string(name));
  }
  onnx::Shape& shape = DeclarePort(*model_.mutable_graph()->add_output(), name, type);
  shape.add_dim()->set_dim_param(rows);
  for (const int64_t size : rest) shape.add_dim()->set_dim_value(size);
}

void Skeleton::Finish(const std::vector<InputPort>& inputs, BuiltGraph& built) {
  for (const InputPort& input : inputs) {
    onnx::Shape& shape = DeclarePort(*model_.mutable_graph()->add_input(), input.name, GS_INT32);
    for (const char* size : input.sizes) shape.add_dim()->set_dim_param(size);
    inputs_.erase(input.name);
  }
  if (!inputs_.empty()) {
    Fail(GS_INVALID_ARGUMENT, "a model of this kind has no input ", inputs_.begin()->first);
  }
  for (const auto& [domain, version] : opsets_) {
    onnx::OperatorSet& opset = *model_.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(version);
  }
  built.onnx = model_.SerializeAsString();
  built.weights = std::move(weights_);
}

}  // namespace gs::checkpoint
