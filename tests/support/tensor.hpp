// Tensors that own their elements, and a collector for a run's outputs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

#include "gearshift/cpp/tensor.hpp"
#include "gearshift/model.h"

namespace gs::testing {

using Sizes = std::vector<int64_t>;

class Tensor {
 public:
  Tensor() = default;
  Tensor(gs_type type, const Sizes& sizes) { Reset(type, MakeShape(sizes)); }  // All zero.
  explicit Tensor(const gs_tensor& copied);

  // Tensor::Of<float>({2, 2}, {1, 2, 3, 4})
  template <typename T>
  static Tensor Of(const Sizes& sizes, const std::vector<T>& values) {
    Tensor tensor(kTypeOf<T>, sizes);
    Require(values.size() == tensor.count(), values.size(), " values for shape ", tensor.shape());
    std::copy(values.begin(), values.end(), tensor.elements<T>().begin());
    return tensor;
  }
  template <typename T>
  static Tensor Scalar(T value) {
    return Of<T>({}, {value});
  }
  static Tensor Ints(const Sizes& values) { return Of<int64_t>({std::ssize(values)}, values); }
  // Uniform floats between -bound and bound.
  static Tensor Random(const Sizes& sizes, uint32_t seed, float bound = 1);

  gs_type type() const { return type_; }
  const gs_shape& shape() const { return shape_; }
  Sizes sizes() const { return {begin(shape_), end(shape_)}; }
  size_t count() const { return ElementCount(shape_); }
  std::span<const std::byte> bytes() const { return bytes_; }
  gs_tensor view() const { return MakeTensor(type_, shape_, bytes_.data()); }

  template <typename T>
  std::span<T> elements() {
    RequireType(kTypeOf<T>);
    return Elements<T>(view());
  }
  template <typename T>
  std::vector<T> values() const {
    RequireType(kTypeOf<T>);
    const std::span<const T> all = Elements<const T>(view());
    return {all.begin(), all.end()};
  }

  // Keeps the memory if it is large enough. Returns its address.
  void* Reset(gs_type type, const gs_shape& shape);

 private:
  void RequireType(gs_type wanted) const;

  gs_type type_ = 0;
  gs_shape shape_{};
  std::vector<std::byte> bytes_;
};

std::vector<gs_tensor> Views(const std::vector<Tensor>& tensors);

// Reused for a second run of the same shapes, it allocates nothing.
class Outputs {
 public:
  gs_output_allocator allocator();

  size_t size() const { return tensors_.size(); }
  const Tensor& operator[](size_t output) const { return tensors_.at(output); }
  const std::vector<Tensor>& tensors() const { return tensors_; }

 private:
  std::vector<Tensor> tensors_;
};

}  // namespace gs::testing
