// Changes an ONNX model so that it stays parseable, and mostly stays a graph.
#include "fuzz/onnx_mutator.hpp"

#include <cmath>
#include <cstring>
#include <map>
#include <random>

#include "fuzz/lowering.hpp"
#include "onnx_subset.pb.h"
#include "operators/builtin.hpp"

namespace gs::fuzz {
namespace {

using google::protobuf::RepeatedField;
using google::protobuf::RepeatedPtrField;

constexpr size_t kMaxWeightBytes = 4096;
constexpr float kEdgeFloats[] = {0,     1,      -1,    0.5F,     2,         1e-30F,
                                 1e10F, -1e10F, 1e30F, INFINITY, -INFINITY, NAN};

const gs_operators& BuiltinOperators() {
  static const OperatorSet kSet(lowering::AddBuiltinOperators);
  return kSet.table();
}

class ModelMutator {
 public:
  ModelMutator(onnx::Model& model, unsigned seed) : model_(model), random_(seed) {
    Collect(*model.mutable_graph());
    for (onnx::Function& function : *model.mutable_functions()) Collect(*function.mutable_node());
  }

  void Mutate() {
    onnx::Graph& graph = *Pick(graphs_);
    const size_t kind = Below(20);
    if (kind < 8 && !nodes_.empty()) return Change(*Pick(nodes_));
    if (kind < 13 && graph.initializer_size() > 0)
      return Change(Pick(*graph.mutable_initializer()));
    if (kind < 17 && graph.input_size() > 0) return Change(Pick(*graph.mutable_input()));
    switch (Below(8)) {
      case 0: return model_.set_ir_version(static_cast<int64_t>(Below(64)));
      case 1: return ChangeOpset();
      case 2: return graph.add_output()->set_name(AnyName());
      case 3: return Rearrange(*graph.mutable_node());
      case 4: return AppendNode(graph);
      case 5: return ResizeEverywhere(graph);
      case 6: return MakeWeightAnInput(graph);
      default: return MakeInputAWeight(graph);
    }
  }

 private:
  void Collect(onnx::Graph& graph) {
    graphs_.push_back(&graph);
    for (const onnx::ValueInfo& input : graph.input()) names_.push_back(input.name());
    for (const onnx::Tensor& weight : graph.initializer()) names_.push_back(weight.name());
    Collect(*graph.mutable_node());
  }

  void Collect(RepeatedPtrField<onnx::Node>& nodes) {
    for (onnx::Node& node : nodes) {
      nodes_.push_back(&node);
      names_.insert(names_.end(), node.output().begin(), node.output().end());
      for (onnx::Attribute& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) Collect(*attribute.mutable_g());
      }
    }
  }

  size_t Below(size_t bound) { return random_() % bound; }

  template <typename Range>
  auto Pick(Range& range) -> decltype(range[0]) {
    return range[static_cast<int>(Below(std::size(range)))];
  }

  const std::string& AnyName() { return Pick(names_); }
  gs_type AnyType() { return static_cast<gs_type>(Below(Below(4) == 0 ? 27 : 14)); }

  int64_t Near(int64_t number) {
    if (Below(4) != 0) return Pick(kEdgeNumbers);
    return static_cast<int64_t>(static_cast<uint64_t>(number) + Below(5) - 2);
  }

  // Drops, repeats or moves an item.
  template <typename Field>
  void Rearrange(Field& field) {
    if (field.empty()) return static_cast<void>(field.Add());
    const auto item = Pick(field);
    switch (Below(3)) {
      case 0: field.erase(field.begin() + static_cast<int>(Below(field.size()))); break;
      case 1: *field.Add() = item; break;
      default: std::swap(Pick(field), Pick(field));
    }
  }

  void Change(RepeatedField<int64_t>& numbers) {
    if (numbers.empty() || Below(4) == 0) return Rearrange(numbers);
    int64_t& number = Pick(numbers);
    number = Near(number);
  }

  void Change(onnx::Node& node) {
    const size_t kind = Below(12);
    if (kind < 6 && node.attribute_size() > 0) return Change(Pick(*node.mutable_attribute()));
    switch (Below(8)) {
      case 0: return ChangeOperator(node);
      case 1: return Rearrange(*node.mutable_input());
      case 2: return node.add_input(AnyName());
      case 3: return node.add_output(Below(4) == 0 ? "" : StrCat('o', random_()));
      case 4: return Rearrange(*node.mutable_attribute());
      case 5:
        if (node.output_size() > 0) Pick(*node.mutable_output()).clear();
        return;
      case 6: return BorrowAttribute(node);
      default:
        if (node.input_size() > 0) Pick(*node.mutable_input()) = AnyName();
    }
  }

  void ChangeOperator(onnx::Node& node) {
    const std::span operators(BuiltinOperators().operators, BuiltinOperators().operator_count);
    const gs_operator& op = *Pick(operators);
    node.set_op_type(op.op);
    node.set_domain(op.domain);
    if (std::ranges::count(model_.opset_import(), op.domain, &onnx::OperatorSet::domain) > 0)
      return;
    model_.add_opset_import()->set_domain(op.domain);
    model_.mutable_opset_import()->rbegin()->set_version(1);
  }

  // From any node of that operator in the models before, which knows names that this one lacks.
  void BorrowAttribute(onnx::Node& node) {
    static std::map<std::string, std::map<std::string, onnx::Attribute>> seen;
    if (node.op_type().size() > 32 || seen.size() > 4096) return;
    std::map<std::string, onnx::Attribute>& known = seen[node.op_type()];
    for (const onnx::Attribute& attribute : node.attribute()) {
      if (known.size() < 32) known[attribute.name()] = attribute;
    }
    if (known.empty()) return;
    *node.add_attribute() = std::next(known.begin(), static_cast<int>(Below(known.size())))->second;
  }

  void Change(onnx::Attribute& attribute) {
    if (Below(16) == 0) return attribute.set_type(static_cast<int32_t>(Below(10)));
    switch (attribute.type()) {
      case GS_ATTRIBUTE_FLOAT: return attribute.set_f(Pick(kEdgeFloats));
      case GS_ATTRIBUTE_INT: return attribute.set_i(Near(attribute.i()));
      case GS_ATTRIBUTE_STRING: return attribute.set_s(MutatedBytes(attribute.s(), 40));
      case GS_ATTRIBUTE_TENSOR: return Change(*attribute.mutable_t());
      case GS_ATTRIBUTE_INTS: return Change(*attribute.mutable_ints());
      default: return attribute.add_floats(Pick(kEdgeFloats));
    }
  }

  void Change(onnx::Tensor& tensor) {
    switch (Below(8)) {
      case 0: tensor.set_data_type(AnyType()); break;
      case 1:
      case 2: Change(*tensor.mutable_dims()); break;
      case 3: tensor.set_raw_data(MutatedBytes(tensor.raw_data(), kMaxWeightBytes)); break;
      default: ChangeElement(tensor);
    }
    Refit(tensor);
  }

  void ChangeElement(onnx::Tensor& tensor) {
    std::string& bytes = *tensor.mutable_raw_data();
    const size_t width = ElementBytes(tensor.data_type());
    if (width == 0 || bytes.size() < width) return;
    char* element = &bytes[Below(bytes.size() / width) * width];
    int64_t number = 0;
    std::memcpy(&number, element, width);
    number = Near(number);
    if (tensor.data_type() == GS_FLOAT32) std::memcpy(&number, &Pick(kEdgeFloats), width);
    std::memcpy(element, &number, width);
  }

  // Gives it as many bytes as its shape needs, unless those are many.
  static void Refit(onnx::Tensor& tensor) {
    auto bytes = static_cast<double>(ElementBytes(tensor.data_type()));
    if (bytes == 0) bytes = 0.5;
    for (const int64_t size : tensor.dims()) bytes *= static_cast<double>(size);
    if (!(bytes >= 0 && bytes <= kMaxWeightBytes)) return;
    tensor.mutable_raw_data()->resize(static_cast<size_t>(std::ceil(bytes)));
  }

  void Change(onnx::ValueInfo& input) {
    onnx::TensorType& type = *input.mutable_type()->mutable_tensor_type();
    RepeatedPtrField<onnx::Dimension>& sizes = *type.mutable_shape()->mutable_dim();
    const size_t kind = Below(8);
    if (kind == 0) return type.set_elem_type(AnyType());
    if (kind == 1 || sizes.empty()) return Rearrange(sizes);
    onnx::Dimension& size = Pick(sizes);
    size.set_dim_value(kind == 2 ? -1 : Near(size.dim_value()));
  }

  void ChangeOpset() {
    if (model_.opset_import_size() == 0) return;
    Pick(*model_.mutable_opset_import()).set_version(static_cast<int64_t>(Below(29)));
  }

  void AppendNode(onnx::Graph& graph) {
    onnx::Node& node = *graph.add_node();
    ChangeOperator(node);
    for (size_t inputs = 1 + Below(3); inputs > 0; --inputs) node.add_input(AnyName());
    node.add_output(StrCat('o', random_()));
    graph.add_output()->set_name(node.output(0));
  }

  // Sizes that had to agree still do.
  void ResizeEverywhere(onnx::Graph& graph) {
    const auto from = static_cast<int64_t>(1 + Below(8));
    const int64_t to = Near(from);
    for (onnx::ValueInfo& input : *graph.mutable_input()) {
      for (onnx::Dimension& size :
           *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
        if (size.dim_value() == from) size.set_dim_value(to);
      }
    }
    for (onnx::Tensor& weight : *graph.mutable_initializer()) {
      std::ranges::replace(*weight.mutable_dims(), from, to);
      Refit(weight);
    }
  }

  void MakeWeightAnInput(onnx::Graph& graph) {
    if (graph.initializer_size() == 0) return;
    onnx::Tensor& weight = Pick(*graph.mutable_initializer());
    onnx::ValueInfo& input = *graph.add_input();
    input.set_name(weight.name());
    onnx::TensorType& type = *input.mutable_type()->mutable_tensor_type();
    type.set_elem_type(weight.data_type());
    onnx::Shape& shape = *type.mutable_shape();
    for (const int64_t size : weight.dims()) shape.add_dim()->set_dim_value(size);
    weight.Swap(&*graph.mutable_initializer()->rbegin());
    graph.mutable_initializer()->RemoveLast();
  }

  // A weight overrides the input of its name.
  void MakeInputAWeight(onnx::Graph& graph) {
    if (graph.input_size() == 0) return;
    const onnx::ValueInfo& input = Pick(graph.input());
    onnx::Tensor& weight = *graph.add_initializer();
    weight.set_name(input.name());
    weight.set_data_type(input.type().tensor_type().elem_type());
    for (const onnx::Dimension& size : input.type().tensor_type().shape().dim()) {
      weight.add_dims(size.has_dim_value() ? size.dim_value() : 2);
    }
    Refit(weight);
  }

  onnx::Model& model_;
  std::minstd_rand random_;
  std::vector<onnx::Graph*> graphs_;
  std::vector<onnx::Node*> nodes_;
  std::vector<std::string> names_ = {""};
};

}  // namespace

bool MutateModel(std::string& file, unsigned seed) {
  onnx::Model model;
  if (seed % 16 == 0 || !model.ParseFromString(file)) return false;
  ModelMutator(model, seed).Mutate();
  file = model.SerializeAsString();
  return true;
}

}  // namespace gs::fuzz
