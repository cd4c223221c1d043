// A node written as one line of text, so that a table of cases reads at a glance:
//
//   Slice@13 f[a,8] i[1]=2 i[1]=-1 i[1]=1        Transpose f[2,3] perm:1,0        Split*2 f[6]
//
// The operator may have an opset after @ and a number of outputs after *. A tensor is a type
// (f float32, d float64, h float16, i int64, n int32, b bool), sizes, and perhaps its elements. A
// letter is a symbol, ? is an unknown size, and _ is an omitted input. Attributes are name=integer,
// name:list and name'text. Where domains share a name, write com.microsoft.Attention or .Attention.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gearshift/cpp/operator.hpp"

namespace gs::lowering::test {

struct WrittenTensor {
  gs_type type = 0;
  std::vector<int64_t> sizes;
  std::optional<std::vector<int64_t>> elements;
};

struct WrittenAttribute {
  std::string name;
  gs_attribute_kind kind = 0;
  std::vector<int64_t> numbers;
  std::string text;
};

struct Inferred {
  std::vector<gs_tensor> outputs;
  uint64_t allocations = 0;  // By infer, which runs on every change of shape.
};

struct WrittenNode {
  static WrittenNode Parse(std::string_view line);

  // Throws what the shape function throws.
  Inferred Infer() const;

  std::string op;
  int64_t opset = 21;
  size_t output_count = 1;
  std::vector<WrittenTensor> inputs;
  std::vector<WrittenAttribute> attributes;
};

const gs_operator& BuiltinOperator(std::string_view op);

// In the notation above, with a space between two.
std::string Write(const std::vector<gs_tensor>& tensors);

}  // namespace gs::lowering::test
