// Checked access to a node's inputs, outputs and attributes.
#pragma once

#include <span>
#include <string_view>

#include "gearshift/cpp/tensor.hpp"
#include "gearshift/node.h"

namespace gs {

class Node {
 public:
  explicit Node(const gs_node* node) : node_(node) {}

  const gs_node* get() const { return node_; }
  std::string_view op() const { return node_->op; }
  int64_t opset() const { return node_->opset; }
  size_t index() const { return node_->index; }
  size_t input_count() const { return node_->input_count; }
  size_t output_count() const { return node_->output_count; }

  bool HasInput(size_t i) const { return i < node_->input_count && node_->inputs[i] != nullptr; }
  bool HasOutput(size_t i) const { return i < node_->output_count && node_->outputs[i] != nullptr; }

  const gs_tensor& input(size_t i) const {
    Require(HasInput(i), "input ", i, " is missing");
    return *node_->inputs[i];
  }

  gs_tensor& output(size_t i) const {
    Require(HasOutput(i), "output ", i, " is missing");
    return *node_->outputs[i];
  }

  bool IsConstant(size_t i) const {
    return HasInput(i) && (input(i).flags & GS_TENSOR_CONSTANT) != 0;
  }

  // For a value input: false at load if only a run can tell its elements.
  bool HasValue(size_t i) const {
    const gs_tensor& tensor = input(i);
    return IsStatic(tensor.shape) &&
           (tensor.memory.handle != nullptr || ElementCount(tensor.shape) == 0);
  }

  // Does nothing for an output that the model omits.
  void SetOutput(size_t i, gs_type type, const gs_shape& shape) const {
    if (!HasOutput(i)) return;
    node_->outputs[i]->type = type;
    node_->outputs[i]->shape = shape;
  }

  bool Has(std::string_view name) const { return Find(name) != nullptr; }

  int64_t Int(std::string_view name) const {
    Require(Has(name), "attribute ", name, " is missing");
    return Int(name, 0);
  }

  int64_t Int(std::string_view name, int64_t fallback) const {
    const auto values = Values<int64_t>(name, GS_ATTRIBUTE_INT);
    return values.empty() ? fallback : values[0];
  }

  float Float(std::string_view name, float fallback) const {
    const auto values = Values<float>(name, GS_ATTRIBUTE_FLOAT);
    return values.empty() ? fallback : values[0];
  }

  std::string_view String(std::string_view name, std::string_view fallback) const {
    const auto values = Values<char>(name, GS_ATTRIBUTE_STRING);
    return Has(name) ? std::string_view(values.data(), values.size()) : fallback;
  }

  // These are empty, or null, if the attribute is absent.
  std::span<const int64_t> Ints(std::string_view name) const {
    return Values<int64_t>(name, GS_ATTRIBUTE_INTS);
  }
  std::span<const float> Floats(std::string_view name) const {
    return Values<float>(name, GS_ATTRIBUTE_FLOATS);
  }
  std::span<const char* const> Strings(std::string_view name) const {
    return Values<const char*>(name, GS_ATTRIBUTE_STRINGS);
  }
  const gs_tensor* Tensor(std::string_view name) const {
    return Values<gs_tensor>(name, GS_ATTRIBUTE_TENSOR).data();
  }

 private:
  const gs_attribute* Find(std::string_view name) const {
    for (const gs_attribute& attribute : std::span(node_->attributes, node_->attribute_count)) {
      if (attribute.name == name) return &attribute;
    }
    return nullptr;
  }

  template <typename T>
  std::span<const T> Values(std::string_view name, gs_attribute_kind kind) const {
    const gs_attribute* attribute = Find(name);
    if (attribute == nullptr) return {};
    Require(attribute->kind == kind, "attribute ", name, " has the wrong type");
    return {static_cast<const T*>(attribute->values), attribute->count};
  }

  const gs_node* node_;
};

}  // namespace gs
