// The graph builder of draft/architecture.h, for C++. A failure is thrown.
//
//   void Build(gs::arch::Graph graph) { ... }
//   GS_PLUGIN(gs::arch::Offer<Build>("architecture.mine"))
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "gearshift/cpp/architecture/config.hpp"
#include "gearshift/cpp/structs.hpp"
#include "gearshift/cpp/tensor.hpp"

namespace gs {
GS_CONTRACT(gs_architecture, build, build);
}  // namespace gs

namespace gs::arch {

using Value = gs_value;

// The C++ type of its value gives its kind: {"axis", 1}, {"epsilon", 1e-5F}, {"mode", "mean"}.
class Attribute {
 public:
  template <std::integral Integer>
  Attribute(const char* name, Integer value)
      : name_(name), kind_(GS_ATTRIBUTE_INT), integers_{static_cast<int64_t>(value)} {}
  template <std::floating_point Number>
  Attribute(const char* name, Number value)
      : name_(name), kind_(GS_ATTRIBUTE_FLOAT), number_(static_cast<float>(value)) {}
  Attribute(const char* name, const char* text)
      : name_(name), kind_(GS_ATTRIBUTE_STRING), text_(text) {}
  Attribute(const char* name, std::vector<int64_t> list)
      : name_(name), kind_(GS_ATTRIBUTE_INTS), integers_(std::move(list)) {}

  gs_attribute view() const {
    if (kind_ == GS_ATTRIBUTE_FLOAT) return {name_, &number_, 1, kind_, 0};
    if (kind_ == GS_ATTRIBUTE_STRING) return {name_, text_.c_str(), text_.size(), kind_, 0};
    return {name_, integers_.data(), integers_.size(), kind_, 0};
  }

 private:
  const char* name_;
  gs_attribute_kind kind_;
  std::vector<int64_t> integers_;
  float number_ = 0;
  std::string text_;
};

using Attributes = std::vector<Attribute>;

inline std::vector<gs_attribute> Views(const Attributes& attributes) {
  std::vector<gs_attribute> views;
  views.reserve(attributes.size());
  for (const Attribute& attribute : attributes) views.push_back(attribute.view());
  return views;
}

struct Matrix {
  std::string name;  // Without ".weight".
  int64_t rows;
  gs_matrix_role role = GS_MATRIX_EXACT;

  gs_matrix view() const { return {name.c_str(), rows, role, 0}; }
};

struct LinearOptions {
  bool has_bias = false;
  bool is_gated = false;
  const char* activation = "none";
  float scale = 1;
  Value residual = GS_NO_VALUE;
};

class Graph {
 public:
  static constexpr int64_t kOnnxOpset = 23;

  explicit Graph(gs_graph_builder* builder) : builder_(builder) {}

  Config config() const { return Config(builder_); }
  bool is_gguf() const { return (builder_->flags & GS_BUILDER_GGUF) != 0; }

  bool HasTensor(const std::string& name) const {
    return builder_->has_tensor(builder_, name.c_str()) != 0;
  }
  void RenameTensors(const char* from, const char* to) const {
    Check(builder_->rename_tensors(builder_, from, to));
  }
  void IgnoreTensors(const std::string& prefix) const {
    Check(builder_->ignore_tensors(builder_, prefix.c_str()));
  }

  Value Input(const char* name) const { return Make(builder_->input, name); }

  Value Floats(const std::string& name, std::initializer_list<int64_t> sizes,
               float offset = 0) const {
    const gs_shape shape = MakeShape(sizes);
    return Make(builder_->add_floats, name.c_str(), &shape, offset);
  }

  Value Scalar(float number) const {
    const gs_tensor tensor = MakeTensor(GS_FLOAT32, {}, &number);
    return Make(builder_->add_constant, &tensor);
  }

  Value Integers(const std::vector<int64_t>& list) const {
    const gs_tensor tensor = MakeTensor(GS_INT64, MakeShape({std::ssize(list)}), list.data());
    return Make(builder_->add_constant, &tensor);
  }

  // `op` is a standard operator such as "Add", or has a domain: "gearshift.RotaryHeads".
  std::vector<Value> Emit(const std::string& op, const std::vector<Value>& inputs,
                          const Attributes& attributes, size_t output_count) const {
    const size_t dot = op.rfind('.');
    const bool is_standard = dot == std::string::npos;
    const std::string domain = is_standard ? "" : op.substr(0, dot);
    const std::vector<gs_attribute> views = Views(attributes);
    const gs_graph_node node{.struct_size = sizeof(gs_graph_node),
                             .domain = domain.c_str(),
                             .op = op.c_str() + (is_standard ? 0 : dot + 1),
                             .opset = is_standard ? kOnnxOpset : 1,
                             .inputs = inputs.data(),
                             .input_count = inputs.size(),
                             .outputs = nullptr,
                             .output_count = output_count,
                             .attributes = views.data(),
                             .attribute_count = views.size()};
    std::vector<Value> outputs(output_count);
    Check(builder_->emit(builder_, &node, outputs.data()));
    return outputs;
  }

  Value Op(const std::string& op, const std::vector<Value>& inputs,
           const Attributes& attributes = {}) const {
    return Emit(op, inputs, attributes, 1).front();
  }

  Value Reshape(Value x, const std::vector<int64_t>& sizes) const {
    return Op("Reshape", {x, Integers(sizes)});
  }
  Value Transpose(Value x, std::vector<int64_t> order) const {
    return Op("Transpose", {x}, {{"perm", std::move(order)}});
  }
  Value Concat(const std::vector<Value>& parts) const {
    return parts.size() == 1 ? parts.front() : Op("Concat", parts, {{"axis", -1}});
  }
  std::pair<Value, Value> Split(Value x, int64_t first, int64_t second, int64_t axis = -1) const {
    const auto parts = Emit("Split", {x, Integers({first, second})}, {{"axis", axis}}, 2);
    return {parts[0], parts[1]};
  }

  Value Embedding(Value ids, const Matrix& table, int64_t size, float scale = 1,
                  int64_t first_row = 0) const {
    const gs_embedding_layer layer{sizeof(layer), table.view(), size, ids, first_row, scale};
    return Make(builder_->embedding, &layer);
  }

  Value Linear(Value x, int64_t depth, const std::vector<Matrix>& matrices,
               const LinearOptions& options = {}) const {
    std::vector<gs_matrix> views;
    views.reserve(matrices.size());
    for (const Matrix& matrix : matrices) views.push_back(matrix.view());
    gs_linear_layer layer{sizeof(layer),    views.data(),       views.size(),  depth, x,
                          options.residual, options.activation, options.scale, 0};
    if (options.has_bias) layer.flags |= GS_LAYER_BIASED;
    if (options.is_gated) layer.flags |= GS_LAYER_GATED;
    return Make(builder_->linear, &layer);
  }

  Value Experts(const gs_experts_layer& layer) const { return Make(builder_->experts, &layer); }

  gs_rope Rope(int64_t head_size, bool has_window = false) const {
    gs_rope rope{};
    rope.struct_size = sizeof(rope);
    Check(builder_->rope(builder_, head_size, has_window ? 1 : 0, &rope));
    return rope;
  }

  Value Attention(const gs_attention_layer& layer) const {
    return Make(builder_->attention, &layer);
  }

  void Finish(const gs_graph_ending& ending) const { Check(builder_->finish(builder_, &ending)); }

 private:
  template <typename Function, typename... Arguments>
  Value Make(Function function, Arguments... arguments) const {
    Value value = GS_NO_VALUE;
    Check(function(builder_, arguments..., &value));
    return value;
  }

  gs_graph_builder* builder_;
};

template <void (*Build)(Graph)>
gs_offer Offer(const char* name) {
  static constexpr gs_architecture kTable{
      sizeof(gs_architecture),
      [](void*, gs_graph_builder* builder) { return Guard([&] { Build(Graph(builder)); }); }};
  return {name, GS_ARCHITECTURE_ID, &kTable};
}

}  // namespace gs::arch
