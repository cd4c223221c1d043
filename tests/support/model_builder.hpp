// Writes small ONNX models:
//
//   ModelBuilder model;
//   const auto x = model.Input("x", {"batch", 8});
//   const auto w = model.Constant(Tensor::Random({8, 4}, /*seed=*/1));
//   model.Output(model.Op("Softmax", {model.Op("MatMul", {x, w})}, {{"axis", -1}}));
//   const std::string path = model.Save(folder / "model.onnx");
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "support/tensor.hpp"

namespace gs::onnx {
class Model;
}

namespace gs::testing {

// A fixed size, a named one, or (from -1) an open one with no name.
struct Dim {
  Dim(std::integral auto fixed) : size(static_cast<int64_t>(fixed)) {}
  template <size_t kLength>
  Dim(const char (&symbol)[kLength]) : name(symbol) {}
  Dim(std::string symbol) : name(std::move(symbol)) {}

  int64_t size = -1;
  std::string name;
};
using Dims = std::vector<Dim>;
Dims FixedDims(const Sizes& sizes);

// {"axis", 1}, {"epsilon", 1e-5F}, {"mode", "edge"}, {"perm", Sizes{1, 0}}, {"value", tensor}
struct Attribute {
  std::string name;
  std::variant<int64_t, float, std::string, Sizes, std::vector<float>, Tensor> value;
};

// A node in full. An empty input or output name skips an optional one.
struct NodeSpec {
  std::string op;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Attribute> attributes;
  std::string domain;
  std::string name;  // By default the operator and a number, such as Add_3.
};

// Checks nothing, so it can also write broken models. Functions return the name of the new value.
class ModelBuilder {
 public:
  explicit ModelBuilder(int64_t opset = 17, const std::string& name = "test");
  ModelBuilder(ModelBuilder&&) noexcept;
  ModelBuilder& operator=(ModelBuilder&&) noexcept;
  ~ModelBuilder();

  std::string Input(const std::string& name, const Dims& dims, gs_type type = GS_FLOAT32);

  // An initializer.
  std::string Constant(const Tensor& value, std::string name = "");
  std::string Ints(const Sizes& values) { return Constant(Tensor::Ints(values)); }
  template <typename T>
  std::string Scalar(T value) {
    return Constant(Tensor::Scalar(value));
  }

  // A node of the default domain with one output.
  std::string Op(const std::string& op, const std::vector<std::string>& inputs,
                 const std::vector<Attribute>& attributes = {});
  // Returns the first output, and makes one if there is none. A new domain is imported at
  // version 1.
  std::string Node(NodeSpec node);
  void Import(const std::string& domain, int64_t version);

  // With no type the output declares nothing; with no dims, only its type.
  void Output(const std::string& value, gs_type type = 0, const std::optional<Dims>& dims = {});

  // For what the builder cannot say; include "onnx_subset.pb.h" and link gearshift_onnx.
  onnx::Model& message() { return *model_; }

  std::string Serialize() const;
  std::string Save(const std::string& path) const;  // Returns path.

 private:
  std::unique_ptr<onnx::Model> model_;
};

// The contents of a .pb tensor file.
std::string SerializeTensor(const Tensor& tensor, const std::string& name = "");

}  // namespace gs::testing
