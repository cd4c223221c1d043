// A node's attributes, kept in the form that operators and kernels read.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "gearshift/node.h"
#include "graph/constant.hpp"

namespace gs::lowering {

// Copies are cheap, and share the values. Setting a name again replaces it.
class Attributes {
 public:
  Attributes& SetInt(const std::string& name, int64_t value);
  Attributes& SetFloat(const std::string& name, float value);
  Attributes& SetString(const std::string& name, const std::string& value);
  Attributes& SetInts(const std::string& name, std::vector<int64_t> values);
  Attributes& SetFloats(const std::string& name, std::vector<float> values);
  Attributes& SetStrings(const std::string& name, std::vector<std::string> values);
  Attributes& SetTensor(const std::string& name, gs_tensor tensor, const ConstantPtr& elements);

  // For the kinds that the ABI cannot carry, so that reading one is an error and not a default.
  Attributes& SetOpaque(const std::string& name, gs_attribute_kind kind);

  std::span<const gs_attribute> items() const { return items_; }

 private:
  template <typename T>
  const T& Keep(T value);
  Attributes& Set(const std::string& name, gs_attribute_kind kind, const void* values,
                  size_t count);

  std::vector<gs_attribute> items_;
  std::vector<std::shared_ptr<const void>> storage_;
};

}  // namespace gs::lowering
