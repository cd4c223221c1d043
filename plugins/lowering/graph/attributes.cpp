#include "graph/attributes.hpp"

#include "gearshift/cpp/tensor.hpp"

namespace gs::lowering {

template <typename T>
const T& Attributes::Keep(T value) {
  auto kept = std::make_shared<T>(std::move(value));
  storage_.push_back(kept);
  return *kept;
}

Attributes& Attributes::Set(const std::string& name, gs_attribute_kind kind, const void* values,
                            size_t count) {
  std::erase_if(items_, [&](const gs_attribute& item) { return item.name == name; });
  items_.push_back({.name = Keep(name).c_str(), .values = values, .count = count, .kind = kind});
  return *this;
}

Attributes& Attributes::SetInt(const std::string& name, int64_t value) {
  return Set(name, GS_ATTRIBUTE_INT, &Keep(value), 1);
}

Attributes& Attributes::SetFloat(const std::string& name, float value) {
  return Set(name, GS_ATTRIBUTE_FLOAT, &Keep(value), 1);
}

Attributes& Attributes::SetString(const std::string& name, const std::string& value) {
  return Set(name, GS_ATTRIBUTE_STRING, Keep(value).c_str(), value.size());
}

Attributes& Attributes::SetInts(const std::string& name, std::vector<int64_t> values) {
  const auto& kept = Keep(std::move(values));
  return Set(name, GS_ATTRIBUTE_INTS, kept.data(), kept.size());
}

Attributes& Attributes::SetFloats(const std::string& name, std::vector<float> values) {
  const auto& kept = Keep(std::move(values));
  return Set(name, GS_ATTRIBUTE_FLOATS, kept.data(), kept.size());
}

Attributes& Attributes::SetStrings(const std::string& name, std::vector<std::string> values) {
  std::vector<const char*> pointers;
  for (const std::string& text : Keep(std::move(values))) pointers.push_back(text.c_str());
  const auto& kept = Keep(std::move(pointers));
  return Set(name, GS_ATTRIBUTE_STRINGS, kept.data(), kept.size());
}

Attributes& Attributes::SetTensor(const std::string& name, gs_tensor tensor,
                                  const ConstantPtr& elements) {
  const ConstantPtr& aligned = Keep(Aligned(elements, ElementBytes(tensor.type)));
  tensor = MakeTensor(tensor.type, tensor.shape, aligned->bytes().data());
  return Set(name, GS_ATTRIBUTE_TENSOR, &Keep(tensor), 1);
}

Attributes& Attributes::SetOpaque(const std::string& name, gs_attribute_kind kind) {
  return Set(name, kind, nullptr, 0);
}

}  // namespace gs::lowering
